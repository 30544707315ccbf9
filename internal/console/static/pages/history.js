import { Failure, asFailure, get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { age, capitalized, count, moment } from "../lib/format.js";
import { remember } from "../lib/links.js";
import { refresh } from "../lib/page.js";
import { mayEdit, session } from "../lib/session.js";
import { changeList } from "../parts/changes.js";
import { badge, button, card, empty, header, notice } from "../parts/layout.js";
import { review } from "../parts/review.js";
import { Listing } from "../parts/table.js";

/** @import {Change, Commit} from "../lib/messages.js" */
/** @import {Page} from "../lib/page.js" */

/** @type {(query: URLSearchParams) => Page} */
export function historyPage(query) {
  const listing = new Listing(10);
  let chosen = Number(query.get("revision"));
  /** @type {{revision: number, changes: Change[] | Failure} | undefined} a commit never changes, so it is read once */
  let opened;

  /** @param {number} revision */
  function choose(revision) {
    remember("revision", revision ? String(revision) : "");
    chosen = revision;
  }

  /** @param {number} revision */
  const rollBack = (revision) => review({
    title: `Roll back to revision ${revision}`, verb: "Roll back",
    about: `Resources${session.projects ? ` in ${session.projects.join(", ")}` : ""} return to what they were then. This is a new revision, so it can be undone too.`,
    send: (options) => post(`history/${revision}/rollback`, {}, options), done: () => choose(0),
  });

  /** @param {Commit[]} commits */
  function list(commits) {
    const matches = listing.matching(commits, ({ revision, author, summary }) => `${revision} ${author} ${summary}`);
    return card("Revisions", listing.search("Filter"),
      h("ol.commits", null, listing.slice(matches).map(({ revision, summary, author, time }) => h("li", { key: revision },
        h("button", { "aria-current": revision === chosen && "true", onclick: () => (choose(revision), refresh()) },
          h("span.revision", null, revision),
          h("span.stack", null, h("strong.clip", { title: summary }, capitalized(summary)), h("small.clip", null, `${author} · ${age(time)} ago`)),
          revision === commits[0]?.revision && badge("info", "Latest"))))),
      listing.footer(matches.length));
  }

  /** @param {Commit[]} commits */
  function detail(commits) {
    const commit = commits.find(({ revision }) => revision === opened?.revision);
    if (!commit || !opened) return h("div.card", null, empty("history", `Revision ${chosen} isn't in the history`, "It is too old, or of a project that this token doesn't see."));
    const { revision } = commit;
    const action = commit === commits[0] ? button("Undo this change", () => rollBack(revision - 1)) : button("Roll back to this", () => rollBack(revision));
    return card(`Revision ${revision}`, mayEdit() && action, h("div.padded", null,
      h("p.muted", null, `${capitalized(commit.summary)} · ${commit.author} · ${moment(commit.time)} · ${count(commit.changes, "resource")}`),
      opened.changes instanceof Failure ? notice("warn", opened.changes.message)
        : opened.changes.length > 0 ? changeList(opened.changes) : notice("idle", "It changed only what is never shown, such as a token.")));
  }

  return {
    title: "History",
    async load() {
      const commits = (await get("history")).toReversed();
      const revision = (chosen ||= commits[0]?.revision ?? 0);
      if ((revision !== opened?.revision || opened.changes instanceof Failure) && commits.some((commit) => commit.revision === revision)) {
        const changes = await get(`history/${revision}`).catch(asFailure);
        if (revision === chosen) opened = { revision, changes };
      }
      return () => [
        header({ title: "History", about: "Every change to the configuration, whichever tool made it." }),
        commits.length > 0
          ? h("div.two-panes", null, list(commits), detail(commits))
          : h("div.card", null, empty("history", "No changes yet", "Each change shows here with its diff, and can be rolled back.")),
      ];
    },
  };
}
