// What a commit did or would do, with each resource's diff.

import { h } from "../lib/dom.js";
import { count, parseID, placeOf } from "../lib/format.js";
import { badge } from "./layout.js";
import { Listing } from "./table.js";

/** @import {Change} from "../lib/messages.js" */
/** @import {Tone} from "./layout.js" */

const MOST_LINES = 400;
/** A longer list starts folded. */
const MOST_OPEN = 8;

/** @type {Record<string, Tone>} */
const tones = { create: "good", update: "info", delete: "bad" };
/** @type {Record<string, string>} */
const lineStyles = { "+": "added", "-": "removed", "@": "hunk" };
/** @type {WeakMap<Change[], Listing>} */
const listings = new WeakMap();

/** @param {Change[]} changes */
export function changeList(changes) {
  const listing = listings.get(changes) ?? new Listing(20);
  listings.set(changes, listing);
  return h("div.changes", null, listing.slice(changes).map((item) => change(item, changes.length <= MOST_OPEN)), listing.footer(changes.length));
}

/**
 * @param {Change} item
 * @param {boolean} open
 */
function change({ action, path, diff }, open) {
  const { collection, name } = parseID(path);
  const lines = diff?.trimEnd().split("\n").slice(2) ?? []; // the first two name the resource
  return h("details.change", { key: path, open },
    h("summary", null, badge(tones[action] ?? "idle", action), h("strong", null, `${collection}/${name}`), h("small", null, placeOf(path))),
    lines.length > 0 && h("pre.diff", null,
      lines.slice(0, MOST_LINES).map((line) => h("div", { class: lineStyles[line.charAt(0)] }, line)),
      lines.length > MOST_LINES && h("div.hunk", null, `and ${count(lines.length - MOST_LINES, "more line")}`)));
}
