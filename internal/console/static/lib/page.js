// The page that is shown, and the loop that keeps its data fresh.

import { asFailure } from "./api.js";
import { redraw } from "./dom.js";

/** @import {Failure} from "./api.js" */
/** @import {Child} from "./dom.js" */

/**
 * A page's load() is called again every few seconds. It returns the function that draws what it loaded.
 * @typedef {{title: string, load: () => Promise<() => Child>}} Page
 */

const INTERVAL_MS = 2000;
/** The second reading comes sooner, since a rate needs two. */
const FIRST_INTERVAL_MS = 600;

/** @type {{page?: Page, view?: () => Child, failure?: Failure}} */
export const shown = {};
let turn = 0;
let timer = 0;

/** @param {Page | undefined} page */
export function show(page) {
  Object.assign(shown, { page, view: undefined, failure: undefined });
  redraw();
  return refresh();
}

/** Loads the page now. A load that a later one overtakes is dropped. */
export async function refresh() {
  clearTimeout(timer);
  const [mine, first] = [++turn, !shown.view];
  if (!shown.page) return;
  const outcome = await shown.page.load().catch(asFailure);
  if (mine !== turn) return;
  if (typeof outcome === "function") Object.assign(shown, { view: outcome, failure: undefined });
  else shown.failure = outcome;
  redraw();
  timer = setTimeout(() => document.hidden || refresh(), first && !shown.failure ? FIRST_INTERVAL_MS : INTERVAL_MS);
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
