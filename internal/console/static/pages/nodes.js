import { get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalized, duration } from "../lib/format.js";
import { isOperator, seesAll } from "../lib/session.js";
import { badge, button, card, empty, header, notice, stack } from "../parts/layout.js";
import { ask } from "../parts/review.js";
import { table } from "../parts/table.js";

/** @import {Node} from "../lib/messages.js" */
/** @import {Page} from "../lib/page.js" */
/** @import {Tone} from "../parts/layout.js" */

/** @type {Record<string, Tone>} */
const tones = { serving: "good", starting: "info", drained: "idle", "out of reach": "bad" };

const verbs = {
  drain: "It withdraws its addresses, and /readyz fails, so that routers and other nodes take its traffic. If it is the only node, nothing takes over.",
  undrain: "It announces its addresses again.",
  forget: "This is for a node that is gone for good. Changes no longer wait for it.",
};

/** @returns {Page} */
export function nodesPage() {
  return {
    title: "Nodes",
    async load() {
      const nodes = seesAll() ? await get("nodes") : undefined;
      return () => [
        header({ title: "Nodes", about: "The processes that carry the traffic." }),
        nodes ? list(nodes) : h("div.card", null, empty("lock", "Nodes serve every project", "So seeing them takes a token for all projects.")),
        nodes?.length === 1 && notice("info", "This node stands alone. Nodes that are started with the same ", h("code", null, "--etcd"), " form a fleet, and share one configuration."),
      ];
    },
  };
}

/** @param {Node[]} nodes */
function list(nodes) {
  return card("All nodes", null, table(nodes, (node) => node.name,
    ["Name", (node) => stack(h("strong", null, node.name), [node.self && "this node", node.address].filter(Boolean).join(" · "))],
    ["Zone", (node) => node.zone ?? h("span.muted", null, "every zone")],
    ["State", (node) => stack(badge(tones[node.state] ?? "idle", capitalized(node.state)),
      [node.stale && `Stale: ${node.stale}`, node.shedding && `Shedding: ${node.shedding}`].filter(Boolean).join(" · ")), "wide"],
    ["Version", (node) => h("span.muted", null, node.version)],
    ["Revision", (node) => node.revision, "number"],
    ["Round trip", (node) => (node.roundTripMs ? duration(node.roundTripMs) : "–"), "number"],
    ["Action", (node) => isOperator() && action(node, node.state === "out of reach" ? "forget" : node.drained ? "undrain" : "drain"), "action"]));
}

/**
 * @param {Node} node
 * @param {keyof typeof verbs} verb
 */
function action({ name }, verb) {
  const question = { title: `${capitalized(verb)} ${name}`, about: verbs[verb], verb: capitalized(verb), danger: verb !== "undrain" };
  return button(question.verb, () => ask(question, () => true, () => post(`nodes/${encodeURIComponent(name)}/${verb}`, {})), { class: "small", "aria-label": question.title });
}
