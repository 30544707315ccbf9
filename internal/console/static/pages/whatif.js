import { Failure, asFailure, get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { byName, figure, nameOf, percent, placeOf } from "../lib/format.js";
import { link, remember } from "../lib/links.js";
import { refresh } from "../lib/page.js";
import { field, form, input, select, submitButton } from "../parts/forms.js";
import { capacityBar, healthCell } from "../parts/health.js";
import { card, empty, header, linkButton, notice, stack, tiles } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** @import {Group, Service, Simulation} from "../lib/messages.js" */
/** @import {Page} from "../lib/page.js" */
/** @import {Values} from "../parts/forms.js" */

/** Where demand arrives for groups that have no zone. */
const SOME_ZONE = "local-a";

/** @type {(query: URLSearchParams) => Page} */
export function whatIfPage(query) {
  let chosen = query.get("service") ?? "";
  /** @type {Service[] | undefined} */
  let services;
  /** @type {Service | undefined} is read once, since the form starts from its load */
  let service;
  /** @type {Simulation[] | Failure | undefined} */
  let answer;

  /** @param {Values} values */
  async function submit({ text, all }) {
    /** @type {(places: string, amounts: string) => Record<string, number>} */
    const pairs = (places, amounts) => Object.fromEntries(all(places).flatMap((place, i) => {
      const amount = Number(all(amounts)[i]);
      return place.trim() && amount > 0 ? [[place.trim(), amount]] : [];
    }));
    const scenario = { services: [text("service")], demand: pairs("zone", "demand"), down: pairs("group", "down"), capacity: pairs("unlimited", "capacity") };
    answer = await post("simulate", scenario).catch(asFailure);
  }

  /** @param {string} id */
  function choose(id) {
    remember("service", id);
    [chosen, answer] = [id, undefined];
    return refresh();
  }

  return {
    title: "What if",
    async load() {
      const all = (services ??= (await get("services")).filter(({ unit }) => unit).sort(byName));
      const id = (all.find((other) => other.id === chosen) ?? all[0])?.id;
      if (id && service?.id !== id) service = (await get("service", { id })).service;
      return () => [
        header({ title: "What if", about: "How a service would share some demand, by the planner that live traffic uses. Nothing changes." }),
        service ? h("div.two-panes", null,
          h("div.card", null, form(submit,
            field("Service", select("service", all.map(({ id }) => [id, `${nameOf(id)} (${placeOf(id)})`]), service.id, choose)),
            scenarioFields(service), h("div.actions", null, submitButton("Simulate")))),
          h("div.answer", { "aria-live": "polite" }, answer instanceof Failure ? notice("bad", answer.message)
            : answer?.map(outcome) ?? h("div.card", null, empty("what-if", "Try a busy day, or a lost zone", "Set the demand, take some endpoints down, and see which groups fill up."))))
          : h("div.card", null, empty("what-if", "No service has a capacity", "This needs the service of a proxy. Passthrough gives every endpoint an equal share.", linkButton("Balancers", link("balancers")))),
      ];
    },
  };
}

/** @param {Service} service */
function scenarioFields({ id, unit, groups = [] }) {
  const zones = [...new Set(groups.map((group) => group.zone ?? SOME_ZONE))];
  const capacityIn = (/** @type {string} */ zone) => groups.reduce((sum, group) => sum + (group.zone === zone ? (group.capacity ?? 0) : 0), 0);
  const distinct = groups.filter((group, i) => groups.findIndex((other) => other.id === group.id) === i);
  const unlimited = distinct.filter((group) => group.capacity === undefined);
  const label = (/** @type {Group} */ group) => stack(group.id.includes("/zones/") ? group.zone : placeOf(group.id), nameOf(group.id));
  /** @type {(place: string, value: string, shown: ReturnType<typeof stack>, control: ReturnType<typeof input>) => ReturnType<typeof h>} */
  const amount = (place, value, shown, control) => h("label.amount", null, shown, control, h("input", { type: "hidden", name: place, value }));
  return h("div.form-part", { key: id },
    h("fieldset", null, h("legend", null, `Demand that arrives in each zone (${unit})`),
      zones.map((zone) => amount("zone", zone, stack(zone, null), input("demand", { type: "number", min: 0, step: "any", value: Math.round(capacityIn(zone) * 0.6) || 100 }))),
      h("div.amount", null, input("zone", { placeholder: "Another zone", "aria-label": "Another zone" }),
        input("demand", { type: "number", min: 0, step: "any", placeholder: "0", "aria-label": "Its demand" }))),
    h("fieldset", null, h("legend", null, "Endpoints that are down"),
      distinct.map((group) => amount("group", group.id, label(group), input("down", { type: "number", min: 0, placeholder: `0 of ${group.endpoints}` })))),
    unlimited.length > 0 && h("fieldset", null, h("legend", null, "Load that fills a group without a target"),
      unlimited.map((group) => amount("unlimited", group.id, label(group), input("capacity", { type: "number", min: 0, step: "any", placeholder: "no limit" })))));
}

/** @param {Simulation} simulation */
function outcome({ demand, unit, unserved, crossZone, crossRegion, groups }) {
  const overfilled = groups.some(({ load, capacity }) => capacity !== null && load > capacity * 1.005);
  const sources = (/** @type {Record<string, number>} */ from) => Object.entries(from).map(([zone, load]) => `${figure(load)} from ${zone}`).join(", ");
  return [
    unserved > 0 ? notice("bad", h("strong", null, `${percent(unserved / demand)} of the demand fails: no group may take it.`))
      : overfilled ? notice("warn", h("strong", null, "The demand is over capacity. "), "Nothing is refused, but groups are overfilled.")
      : notice("good", h("strong", null, "Every group is within its capacity.")),
    tiles(["Demand", figure(demand), unit], ["Leaves its zone", percent(crossZone / demand), ""], ["Leaves its region", percent(crossRegion / demand), ""]),
    card("Groups", null, table(groups, (group) => group.group + group.zone,
      ["Zone", (group) => stack(h("strong", null, group.zone ?? "any"), nameOf(group.group))],
      ["Health", healthCell],
      ["Capacity in use", (group) => stack(capacityBar(group.load, group.capacity), group.drained ? "drained for its health" : group.from && sources(group.from)), "wide"],
      ["Load", (group) => figure(group.load) + (group.capacity ? ` of ${figure(group.capacity)}` : ""), "number"],
      ["Share", (group) => percent(group.share), "number"])),
  ];
}
