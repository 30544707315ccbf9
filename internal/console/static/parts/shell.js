// What surrounds every page: the navigation, the account, and the states of loading and failure.

import { h } from "../lib/dom.js";
import { here, link } from "../lib/links.js";
import { refresh, shown } from "../lib/page.js";
import { session } from "../lib/session.js";
import { isDark, switchTheme } from "../lib/theme.js";
import { icon } from "./icons.js";
import { button, empty, linkButton, notice } from "./layout.js";

/** @import {Icon} from "./icons.js" */

/** @type {[string, [Icon, string][]][]} */
const menu = [
  ["Traffic", [["balancers", "Balancers"], ["services", "Services"], ["applications", "Applications"]]],
  ["Ask", [["explain", "Explain"], ["what-if", "What if"]]],
  ["Operate", [["nodes", "Nodes"], ["history", "History"]]],
];

export const brand = () => h("span.brand", null, h("img", { src: "console/logo.svg", alt: "", width: 26, height: 26 }), "Turnout");

/**
 * @param {number} visit tells one opening of a page from the next
 * @param {() => void} signOut
 */
export function shell(visit, signOut) {
  const current = here().section.replace(/^new-(.*)/, "$1s");
  return h("div.shell", { key: "shell" },
    h("button.skip", { onclick: () => document.querySelector("main")?.focus() }, "Skip to the page"),
    h("aside.sidebar", null,
      h("a", { href: link("balancers") }, brand()),
      h("nav", { "aria-label": "Sections" }, menu.map(([heading, items]) => [
        h("p", null, heading),
        items.map(([section, label]) => h("a", { href: link(section), "aria-current": section === current && "page" }, icon(section), label)),
      ])),
      account(signOut)),
    h("main", { tabindex: -1 }, h("div.page", { key: visit }, content())));
}

/** @param {() => void} signOut */
function account(signOut) {
  const reach = `${session.role} · ${session.projects?.join(", ") ?? "all projects"}`;
  const theme = `Switch to the ${isDark() ? "light" : "dark"} theme`;
  return h("div.account", null,
    h("div.who", null, h("strong.clip", null, session.name), h("small.clip", { title: reach }, reach)),
    h("button.bare", { onclick: switchTheme, "aria-label": theme, title: theme }, icon(isDark() ? "sun" : "moon")),
    h("button.bare", { onclick: signOut, "aria-label": "Sign out", title: "Sign out" }, icon("leave")));
}

function content() {
  const { view, failure } = shown;
  if (failure?.status === 404) {
    return empty("explain", "Not found", [failure.message.replace(/\.?$/, "."), " It may have been deleted, or be in a project that this token doesn't see."],
      linkButton("All balancers", link("balancers")), linkButton("History", link("history")));
  }
  if (!view) {
    return failure
      ? empty("alert", "This page couldn't be loaded", failure.message, button("Try again", refresh))
      : h("div.loading", { role: "status", "aria-label": "Loading" }, h("div"), h("div"), h("div"));
  }
  return [
    // This floats, so that it moves nothing as it comes and goes.
    failure && h("div.offline", null, notice("bad", h("strong", null, "Not up to date. "), failure.message, " Trying again.")),
    session.stale && notice("warn", h("strong", null, "This node can't follow its store, "), "so it serves the last configuration that it had: ", session.stale),
    view(),
  ];
}
