// The answer of explain, as the steps that the traffic takes.

import { h } from "../lib/dom.js";
import { capitalized, nameOf, percent, whole } from "../lib/format.js";
import { link } from "../lib/links.js";
import { capacityBar, ratio } from "./health.js";
import { icon } from "./icons.js";
import { notice, stack } from "./layout.js";
import { table } from "./table.js";

/** @import {Child, Children} from "../lib/dom.js" */
/** @import {ExplainedEndpoint, ExplainedRoute, ExplainedTarget, Explanation, Miss} from "../lib/messages.js" */

/** A longer list of misses starts folded. */
const MOST_OPEN = 5;
const MOST_ENDPOINTS = 12;

/** @param {string} outcome */
const succeeds = (outcome) => ["forwarded", "redirected", "answered"].includes(outcome);

/** @param {Explanation} answer */
export function explanation({ outcome, summary, rule, otherRules, client, route, location, targets, flow, notes }) {
  return [
    notice(succeeds(outcome) ? "good" : "bad", h("strong", null, capitalized(summary))),
    h("ol.card.steps", null,
      rule
        ? step(rule.error ? "bad" : "good", "Forwarding rule", [h("a", { href: link("balancers", rule.id) }, rule.name), ` on ${rule.address}`],
          why(rule.why), why(rule.error), misses("Other rules", otherRules))
        : step("bad", "Forwarding rule", "None takes it", misses("Rules that came near", otherRules)),
      client && step(client.admitted ? "good" : "bad", "Client", client.address, why(client.why)),
      route && routeStep(route),
      location && step("info", "Redirect", location),
      targets?.map(targetSteps),
      flow && step("info", "Flow table", flow.endpoint, why(`the flow is ${flow.state}, and is remembered for ${flow.secondsLeft} s more`))),
    notes?.map((note) => notice("info", capitalized(note))),
  ];
}

/**
 * @param {"good" | "bad" | "info"} tone
 * @param {string} label
 * @param {Child} title
 * @param {Children} details
 */
const step = (tone, label, title, ...details) => h("li", null,
  h(`span.mark.${tone}`, null, icon(tone === "good" ? "check" : tone === "bad" ? "cross" : "info")),
  h("div", null, h("small", null, label), h("h3", null, title), details));

/** @param {string | undefined} text */
const why = (text) => text && h("p.muted", null, capitalized(text));

/**
 * @param {string} heading
 * @param {Miss[] | undefined} items
 * @param {number} [more]
 */
function misses(heading, items, more) {
  return items && h("details.misses", { open: items.length <= MOST_OPEN }, h("summary", null, h("small", null, `${heading} (${whole(items.length + (more ?? 0))})`)),
    h("ul", null, items.map((miss) => h("li", null, h("strong", null, miss.name), ": ", miss.why)), more ? h("li", null, `and ${whole(more)} more`) : null));
}

/** @param {ExplainedRoute} route */
function routeStep({ host, matcher, rule, why: reason, skipped, moreSkipped, rewritten }) {
  const title = matcher ? `Host ${host}, matcher ${matcher}, ${rule ? `rule ${rule}` : "its default"}` : "The URL map's default";
  return step("good", "Route", title, why(reason), why(rewritten && `the backend is asked for ${rewritten}`), misses("Passed over", skipped, moreSkipped));
}

/** @param {ExplainedTarget} target */
function targetSteps(target) {
  const { id, name, bucket, share, checks, groups, unit, endpoint, candidates, excluded, moreCandidates } = target;
  const chip = (/** @type {ExplainedEndpoint} */ one) => h("span.chip.good", { title: one.zone }, h("i.dot"), one.name);
  const reached = endpoint ? [endpoint] : candidates?.slice(0, MOST_ENDPOINTS);
  const more = endpoint ? 0 : (moreCandidates ?? 0) + Math.max(0, (candidates?.length ?? 0) - MOST_ENDPOINTS);
  return [
    checks?.map((check) => step(check.result === "pass" ? "good" : check.result === "stop" && !check.preview ? "bad" : "info",
      `${capitalized(check.name)} of ${name}${check.preview ? ", in preview" : ""}`, capitalized(check.why))),
    step(succeeds(target.outcome) ? "good" : "bad", bucket ? "Bucket" : "Service",
      [h("a", { href: link(bucket ? "edit" : "services", id) }, name), share < 1 && ` gets ${percent(share)}`],
      why(target.why),
      groups && table(groups, (group) => group.id + group.zone,
        ["Zone", (group) => stack(group.zone ?? "any", nameOf(group.id))],
        ["Healthy", ratio],
        Boolean(unit) && ["Capacity in use", (group) => capacityBar(group.fullness === null ? undefined : group.load, group.capacity), "wide"],
        ["Share", (group) => percent(group.share), "number"]),
      reached && h("div.misses", null, h("small", null, endpoint ? "Endpoint" : "One of these endpoints"),
        h("div.chips", null, reached.map(chip), more > 0 && h("small", null, `and ${whole(more)} more`))),
      misses("Left out", excluded?.map((one) => ({ name: one.name, why: one.why ?? "" })), target.moreExcluded)),
  ];
}
