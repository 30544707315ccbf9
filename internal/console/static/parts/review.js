// Every write is tried first, and made only once the user has seen what it would do.

import { Failure, asFailure } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { here } from "../lib/links.js";
import { refresh } from "../lib/page.js";
import { changeList } from "./changes.js";
import { button, notice } from "./layout.js";
import { closeDialog, openDialog, toast } from "./overlays.js";

/** @import {Query} from "../lib/api.js" */
/** @import {Child} from "../lib/dom.js" */
/** @import {Result} from "../lib/messages.js" */
/** @typedef {{title: string, about?: Child, verb: string, danger?: boolean}} Question */

/**
 * Opens a dialog with a write's diff. If the server would refuse the write, that is shown in its place.
 * @param {Question & {send: (options: Query) => Promise<Result>, done?: () => void}} write
 */
export async function review(write) {
  /** @type {Result | Failure | undefined} */
  let preview;
  const changes = () => (preview instanceof Failure ? [] : (preview?.changes ?? []));
  ask(write, () => changes().length > 0, commit, () => {
    if (!preview) return h("p.nothing", { role: "status" }, "Working out what would change…");
    if (preview instanceof Failure) return notice("bad", preview.message);
    return [
      preview.warnings?.map((warning) => notice("warn", warning)),
      preview.changes.length ? changeList(preview.changes) : notice("info", "Nothing would change."),
    ];
  });
  preview = await write.send({ dryRun: true, diff: true }).catch(asFailure);
  redraw();

  async function commit() {
    const result = await write.send({});
    toast(result.notServing ? `Stored as revision ${result.revision}, but not serving: ${result.notServing}` : `Done. Revision ${result.revision} is serving.`);
    write.done?.();
  }
}

/**
 * Opens a dialog that does something if the user agrees.
 * @param {Question} question
 * @param {() => boolean} possible
 * @param {() => Promise<unknown>} act
 * @param {() => Child} [body]
 */
export function ask(question, possible, act, body) {
  let busy = false;
  /** @type {Failure | undefined} */
  let failure;

  async function agree() {
    if (busy) return;
    busy = true;
    const address = here();
    failure = await act().then(() => undefined, asFailure);
    busy = false;
    if (failure) return;
    closeDialog();
    if (here().id === address.id && here().section === address.section) await refresh(); // or another page is about to open
  }

  openDialog(() => [
    h("header", null, h("h2", { id: "dialog-title" }, question.title), question.about && h("p", null, question.about)),
    h("div.dialog-body", null, failure && notice("bad", failure.message), body?.()),
    h("footer", null,
      button(possible() ? "Cancel" : "Close", closeDialog, { autofocus: true }),
      possible() && button(busy ? "Working…" : question.verb, agree, { class: question.danger ? "primary danger" : "primary", "aria-disabled": busy && "true" })),
  ]);
}
