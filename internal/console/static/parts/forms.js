// Forms. The browser holds what is typed, and a form hands it over when it is submitted.

import { h } from "../lib/dom.js";

/** @import {Child, Children, Props} from "../lib/dom.js" */
/** @typedef {{text: (name: string) => string, all: (name: string) => string[]}} Values */

/**
 * @param {(values: Values) => unknown} submit
 * @param {Children} content
 */
export function form(submit, ...content) {
  return h("form.form", {
    onsubmit(event) {
      event.preventDefault();
      const data = new FormData(/** @type {HTMLFormElement} */ (event.target));
      return submit({ text: (name) => String(data.get(name) ?? "").trim(), all: (name) => data.getAll(name).map(String) });
    },
  }, content);
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {Child} [hint]
 */
export const field = (label, control, hint) => h("label.field", null, h("span", null, label), control, hint && h("small", null, hint));

/**
 * @param {string} name
 * @param {Props} [props]
 */
export const input = (name, props) => h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });

/**
 * @param {string} name
 * @param {Props} [props]
 */
export const textarea = (name, props) => h("textarea", { name, autocapitalize: "off", spellcheck: "false", ...props });

/**
 * @param {string} name
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {(value: string) => unknown} [choose]
 */
export function select(name, options, chosen, choose) {
  return h("select", { name, "aria-label": name, onchange: (event) => choose?.(/** @type {HTMLSelectElement} */ (event.target).value) },
    options.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, label)));
}

/**
 * A few choices side by side.
 * @param {string} name
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {(value: string) => unknown} choose
 */
export function segments(name, options, chosen, choose) {
  return h("div.segments", { role: "radiogroup", "aria-label": name }, options.map(([value, label]) =>
    h("label", null, h("input", { type: "radio", name, value, checked: value === chosen, onchange: () => choose(value) }), h("span", null, label))));
}

/** @param {string} label */
export const submitButton = (label) => h("button.button.primary", { type: "submit" }, label);

/** @param {string} text */
export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
