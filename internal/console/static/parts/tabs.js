// The tabs of a page, which the address remembers.

import { h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { remember } from "../lib/links.js";
import { refresh } from "../lib/page.js";

/** @template {string} Name */
export class Tabs {
  /**
   * @param {URLSearchParams} query
   * @param {[Name, ...Name[]]} names
   */
  constructor(query, ...names) {
    this.names = names;
    this.chosen = names.find((name) => name === query.get("tab")) ?? names[0];
  }

  /** @param {Name} name */
  choose(name) {
    this.chosen = name;
    remember("tab", name === this.names[0] ? "" : name);
    return refresh();
  }

  view() {
    return h("nav.tabs", { "aria-label": "Views" }, this.names.map((name) =>
      h("button", { "aria-current": name === this.chosen && "page", onclick: () => this.choose(name) }, capitalized(name))));
  }
}
