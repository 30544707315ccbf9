// Tables, and the filter and the pages that keep a long one short.

import { h } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { remember } from "../lib/links.js";
import { button } from "./layout.js";

/** @import {Child} from "../lib/dom.js" */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {([heading: string, cell: (row: Row) => Child, style?: "number" | "wide" | "action"] | false)[]} possible the columns
 */
export function table(rows, key, ...possible) {
  const columns = possible.filter((column) => column !== false);
  return h("div.scroller", null, h("table", null,
    h("thead", null, h("tr", null, columns.map(([heading, , style]) => h("th", { scope: "col", class: style }, h("span", null, heading))))),
    h("tbody", null, rows.map((row) => h("tr", { key: key(row) }, columns.map(([heading, cell, style]) => h("td", { class: style, "data-heading": heading }, cell(row))))))));
}

/** The user's place in a list. */
export class Listing {
  page = 0;
  filter = "";

  /**
   * @param {number} size of a page
   * @param {URLSearchParams} [query] of a page that keeps the filter in its address
   * @param {() => unknown} [changed]
   */
  constructor(size, query, changed) {
    this.size = size;
    this.inAddress = Boolean(query);
    this.filter = query?.get("filter") ?? "";
    this.changed = changed;
  }

  /**
   * Returns the items that have every word of the filter.
   * @template Item
   * @param {Item[]} items
   * @param {(item: Item) => string} text
   */
  matching(items, text) {
    const words = this.filter.toLowerCase().split(/\s+/);
    return items.filter((item) => words.every((word) => text(item).toLowerCase().includes(word)));
  }

  /**
   * @template Item
   * @param {Item[]} items
   */
  slice(items) {
    const first = this.#first(items.length);
    return items.slice(first, first + this.size);
  }

  /** @param {number} total */
  #first(total) {
    return Math.min(this.page, Math.floor(Math.max(0, total - 1) / this.size)) * this.size;
  }

  /** @param {string} label */
  search(label) {
    return h("input", {
      type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", value: this.filter,
      oninput: (event) => {
        this.filter = /** @type {HTMLInputElement} */ (event.target).value;
        this.page = 0;
        if (this.inAddress) remember("filter", this.filter);
        return this.changed?.();
      },
    });
  }

  /** @param {number} total that match */
  footer(total) {
    if (total === 0) return h("p.nothing", null, "Nothing matches. Try fewer words.");
    const first = this.#first(total);
    /** @type {(label: string, step: number, possible: boolean) => Child} */
    const turn = (label, step, possible) => button(label, () => {
      if (!possible) return;
      this.page = first / this.size + step;
      return this.changed?.();
    }, { class: "small", "aria-disabled": !possible && "true" }); // a disabled button would drop its focus
    return total > this.size && h("div.pager", null,
      h("span", null, `${whole(first + 1)}–${whole(Math.min(total, first + this.size))} of ${whole(total)}`),
      turn("Previous", -1, first > 0), turn("Next", 1, first + this.size < total));
  }
}
