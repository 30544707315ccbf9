// The resources that a balancer or a service is made of, each leading to its editor.

import { h } from "../lib/dom.js";
import { nameOf, placeOf } from "../lib/format.js";
import { link } from "../lib/links.js";
import { icon } from "./icons.js";
import { card, linkButton, notice, stack } from "./layout.js";
import { table } from "./table.js";

/** @import {Part} from "../lib/messages.js" */
/** @import {Listing} from "./table.js" */

/** @param {string | undefined} reason */
export const readOnlyNotice = (reason) => reason && notice("idle", h("strong", null, "Read-only. "), reason);

/**
 * @param {Part[]} parts
 * @param {Listing} listing
 */
export function resourceTable(parts, listing) {
  const matches = listing.matching(parts, (part) => `${part.kind} ${nameOf(part.path)} ${placeOf(part.path)}`);
  return [
    readOnlyNotice(parts[0]?.readOnly),
    card("Resources", listing.search("Filter by kind or name"),
      matches.length > 0 && table(listing.slice(matches), (part) => part.path,
        ["Name", ({ path }) => stack(h("a.strong", { href: link("edit", path) }, nameOf(path)), placeOf(path))],
        ["Kind", ({ kind }) => kind],
        ["Summary", ({ summary }) => h("span.muted", null, summary), "wide"],
        ["Managed by", ({ manager }) => manager],
        ["Changed in", ({ revision }) => h("a", { href: link("history", "", { revision: String(revision) }) }, `revision ${revision}`)],
        ["Action", ({ path, kind, readOnly }) => linkButton(readOnly ? [icon("lock"), "View"] : "Edit", link("edit", path), {
          class: "small", title: readOnly, "aria-label": `${readOnly ? "View" : "Edit"} ${kind} ${nameOf(path)}`,
        }), "action"]),
      listing.footer(matches.length)),
  ];
}
