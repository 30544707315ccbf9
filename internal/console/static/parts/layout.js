// The pieces that pages are laid out with.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/** @import {Child, Children, Handler, Props} from "../lib/dom.js" */
/** @import {Icon} from "./icons.js" */
/** @typedef {"good" | "warn" | "bad" | "idle" | "info"} Tone */

/** @param {{title: string, back?: [label: string, href: string], badge?: Child, about?: Child, description?: string, actions?: Child}} parts */
export function header({ title, back, badge, about, description, actions }) {
  return h("header.header", null,
    h("div", null,
      back && h("a.back", { href: back[1] }, back[0]),
      h("div.title", null, h("h1", null, title), badge),
      about && h("p.about", null, about),
      description && h("p.description", null, description)),
    h("div.actions", null, actions));
}

/**
 * @param {string} title
 * @param {Child} aside stands opposite the title
 * @param {Children} content
 */
export const card = (title, aside, ...content) =>
  h("section.card", { "aria-label": title }, h("div.card-head", null, h("h2", null, title), h("div.actions", null, aside)), content);

/** @param {[label: string, value: Child, detail: Child, tone?: Tone][]} items */
export const tiles = (...items) =>
  h("dl.tiles", null, items.map(([label, value, detail, tone]) =>
    h("div.card", null, h("dt", null, label), h("dd", null, h("strong", { class: tone }, value), h("small", null, detail)))));

/**
 * @param {Icon} picture
 * @param {string} title
 * @param {Child} advice
 * @param {Children} actions
 */
export const empty = (picture, title, advice, ...actions) =>
  h("div.empty", null, icon(picture), h("h2", null, title), h("p", null, advice), h("div.actions", null, actions));

/**
 * @param {Tone} tone
 * @param {Children} content
 */
export function notice(tone, ...content) {
  /** @type {Record<Tone, Icon>} */
  const icons = { good: "check", warn: "alert", bad: "alert", idle: "lock", info: "info" };
  return h(`div.notice.${tone}`, { role: tone === "bad" && "alert" }, icon(icons[tone]), h("div", null, content));
}

/**
 * @param {Tone} tone
 * @param {string} label
 */
export const badge = (tone, label) => h(`span.badge.${tone}`, null, label);

/**
 * @param {Child} label
 * @param {Handler} onclick
 * @param {Props} [props]
 */
export const button = (label, onclick, props) => h("button.button", { type: "button", onclick, ...props }, label);

/**
 * @param {Child} label
 * @param {string} href
 * @param {Props} [props]
 */
export const linkButton = (label, href, props) => h("a.button", { href, ...props }, label);

/**
 * A cell's two lines.
 * @param {Child} main
 * @param {Child} detail
 */
export const stack = (main, detail) => h("div.stack", null, h("span", null, main), detail && h("small", null, detail));
