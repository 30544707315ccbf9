// Signs the user in, and opens the page that the address names.

import { Failure, asFailure, forgetToken, get, keepToken, token } from "./lib/api.js";
import { onRedraw, redraw, render } from "./lib/dom.js";
import { here } from "./lib/links.js";
import { show, shown } from "./lib/page.js";
import { session, setSession } from "./lib/session.js";
import { applyTheme } from "./lib/theme.js";
import { applicationPage, applicationsPage, newApplicationPage } from "./pages/applications.js";
import { balancerPage } from "./pages/balancer.js";
import { balancersPage } from "./pages/balancers.js";
import { createPage } from "./pages/create.js";
import { editPage } from "./pages/edit.js";
import { explainPage } from "./pages/explain.js";
import { historyPage } from "./pages/history.js";
import { nodesPage } from "./pages/nodes.js";
import { servicePage } from "./pages/service.js";
import { servicesPage } from "./pages/services.js";
import { signIn } from "./pages/signin.js";
import { whatIfPage } from "./pages/whatif.js";
import { closeDialog, overlays } from "./parts/overlays.js";
import { shell } from "./parts/shell.js";

/** @import {Page} from "./lib/page.js" */

/** @type {Map<string, (id: string, query: URLSearchParams) => Page>} */
const pages = new Map(Object.entries(/** @satisfies {Record<string, (id: string, query: URLSearchParams) => Page>} */ ({
  balancers: (id, query) => (id ? balancerPage(id, query) : balancersPage(query)),
  services: (id, query) => (id ? servicePage(id, query) : servicesPage(query)),
  applications: (id) => (id ? applicationPage(id) : applicationsPage()),
  "new-balancer": createPage,
  "new-application": newApplicationPage,
  edit: editPage,
  explain: (_, query) => explainPage(query),
  "what-if": (_, query) => whatIfPage(query),
  nodes: nodesPage,
  history: (_, query) => historyPage(query),
})));

/** @type {Page} */
const missingPage = { title: "Not found", load: () => Promise.reject(new Failure(404, "The console has no page at this address.")) };

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
/** Why the last token was refused. */
let refusal = "";
/** Counts the pages opened, so that none inherits the fields of another. */
let visit = 0;

function open() {
  takeTokenFromLink();
  closeDialog();
  visit++;
  if (!token()) return show(undefined);
  const { section, id, query } = here();
  /** @type {Page | undefined} */
  let page;
  return show({
    get title() {
      return page?.title ?? "";
    },
    async load() {
      // What a page asks for depends on the role.
      const latest = await get("session").catch(asFailure);
      if (latest instanceof Failure) {
        if (latest.status === 401 || latest.status === 403) signOut(latest.message);
        throw latest;
      }
      setSession(latest);
      page ??= pages.get(section)?.(id, query) ?? missingPage;
      return page.load();
    },
  });
}

/** Takes the token of a link such as the demo's, and leaves it in neither the address bar nor the way back. */
function takeTokenFromLink() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("token");
  if (secret === null) return;
  keepToken(secret, false);
  history.replaceState(null, "", location.pathname);
}

/** @param {string} why */
function signOut(why) {
  refusal = why;
  forgetToken();
  setSession({ name: "", role: "", node: "", nodes: 1 });
  closeDialog();
  show(undefined);
}

/**
 * @param {string} secret
 * @param {boolean} lasting
 */
async function tryToken(secret, lasting) {
  refusal = "";
  keepToken(secret, lasting);
  await open();
}

onRedraw(() => {
  document.title = [shown.page ? shown.page.title : "Sign in", "Turnout"].filter(Boolean).join(" · ");
  const asking = Boolean(root.querySelector(".sign-in"));
  if (session.role) {
    render(root, [shell(visit, () => signOut("")), overlays()]);
  } else if (asking || !shown.page || shown.failure) { // and not while a kept token is being tried
    render(root, [signIn(shown.failure?.message ?? refusal, tryToken)]);
    if (!asking) root.querySelector("input")?.focus();
  }
});

addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  const search = /** @type {HTMLElement | null} */ (document.querySelector("input[type=search]"));
  if (event.key === "/" && search && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

applyTheme();
open();
redraw();
