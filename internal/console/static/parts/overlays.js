// What lies over a page: one dialog, and a passing message.

import { h, redraw } from "../lib/dom.js";

/** @import {Child} from "../lib/dom.js" */

const TOAST_MS = 6000;

/** @type {(() => Child) | undefined} */
let dialog;
let message = "";
let messageTimer = 0;

/** @param {() => Child} view has a heading with the id "dialog-title" */
export function openDialog(view) {
  dialog = view;
  redraw();
  queueMicrotask(() => document.querySelector("dialog")?.showModal());
}

/** The browser gives the focus back to what had it. */
export function closeDialog() {
  document.querySelector("dialog")?.close();
}

/** @param {string} text */
export function toast(text) {
  message = text;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => {
    message = "";
    redraw();
  }, TOAST_MS);
  redraw();
}

export function overlays() {
  /** @param {Event} event comes late, so another dialog may have opened */
  const onclose = (event) => /** @type {HTMLDialogElement} */ (event.target).open || (dialog = undefined);
  return [
    h("dialog", { "aria-labelledby": "dialog-title", onclose }, dialog?.()),
    h("div.toasts", { role: "status" }, message && h("p", null, message)),
  ];
}
