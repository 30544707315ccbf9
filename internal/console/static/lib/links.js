// Addresses within the console, which are all in the fragment: #/SECTION/ID?QUERY.

/**
 * @param {string} section
 * @param {string} [id]
 * @param {Record<string, string>} [query]
 */
export function link(section, id, query) {
  return `#/${section}${id ? `/${id}` : ""}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

export function here() {
  const [, section = "", id = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { section: section || "balancers", id, query: new URLSearchParams(query) };
}

/** @param {string} href */
export function go(href) {
  location.hash = href;
}

/**
 * Notes a choice in the address, for a reload or a shared link, without opening the page afresh.
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
  const { section, id, query } = here();
  if (value) query.set(name, value);
  else query.delete(name);
  history.replaceState(null, "", link(section, id, query.size ? Object.fromEntries(query) : undefined));
}
