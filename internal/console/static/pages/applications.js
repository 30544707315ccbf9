import { Failure, get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { byName, count, nameOf, parseID, perSecond, placeOf } from "../lib/format.js";
import { go, link } from "../lib/links.js";
import { Rates, sum } from "../lib/rates.js";
import { isOperator, seesAll } from "../lib/session.js";
import { field, form, input, submitButton } from "../parts/forms.js";
import { errorShare, ratio, totalHealth, verdictOf } from "../parts/health.js";
import { icon } from "../parts/icons.js";
import { badge, card, empty, header, linkButton, stack } from "../parts/layout.js";
import { review } from "../parts/review.js";
import { serviceTable } from "../parts/service-table.js";
import { Listing, table } from "../parts/table.js";
import { TrafficWatch, fleetNote, unitOfServices } from "../parts/traffic.js";

/** @import {Application} from "../lib/messages.js" */
/** @import {Page} from "../lib/page.js" */
/** @import {Values} from "../parts/forms.js" */

/** @type {[string, string]} */
const back = ["Applications", link("applications")];

/** @type {(application: Application, rates: Rates) => ReturnType<typeof sum>} */
const rateOf = ({ services }, rates) => sum(services.map(({ id }) => rates.of("service", id)));

/** @param {Application} application */
function state({ services }) {
  const health = totalHealth(services);
  return health.healthy > 0 && services.some((service) => verdictOf(service)[0] === "bad") ? badge("bad", "Partly down") : badge(...verdictOf(health));
}

/** @returns {Page} */
export function applicationsPage() {
  const [rates, listing] = [new Rates(), new Listing(25)];
  const createButton = () => isOperator() && linkButton([icon("plus"), "New application"], link("new-application"), { class: "primary" });

  /** @param {Application[]} applications */
  function list(applications) {
    const matches = listing.matching(applications, ({ path, description }) => `${nameOf(path)} ${description ?? ""}`);
    return card("All applications", listing.search("Filter by name"),
      matches.length > 0 && table(listing.slice(matches), ({ path }) => path,
        ["Name", ({ path, description }) => stack(h("a.strong", { href: link("applications", path) }, nameOf(path)), description && h("span.clamp", null, description)), "wide"],
        ["Services", ({ services }) => count(services.length, "service")],
        ["Health", (application) => h("span.inline", null, state(application), h("small", null, ratio(totalHealth(application.services))))],
        ["Traffic", (application) => perSecond(rateOf(application, rates)?.count), "number"],
        ["Failed", (application) => errorShare(rateOf(application, rates)), "number"]),
      listing.footer(matches.length));
  }

  return {
    title: "Applications",
    async load() {
      const [applications, traffic] = await Promise.all([get("applications"), get("traffic")]);
      rates.add(traffic);
      return () => [
        header({ title: "Applications", about: "Services that belong together, watched together.", actions: applications.length > 0 && createButton() }),
        applications.length > 0 ? [fleetNote(), list(applications)] : h("div.card", null, seesAll()
          ? empty("applications", "No applications yet", "An admin can name a set of backend services, to see their health and traffic in one place.", createButton())
          : empty("lock", "Applications span projects", "So seeing them takes a token for all projects.")),
      ];
    },
  };
}

/** @type {(path: string) => Page} */
export function applicationPage(path) {
  const [watch, listing] = [new TrafficWatch(), new Listing(10)];
  return {
    title: nameOf(path),
    async load() {
      const application = (await get("applications")).find((other) => other.path === path);
      if (!application) throw new Failure(404, `There is no application ${nameOf(path)}.`);
      const { services, description } = application;
      await watch.load({ service: services.map(({ id }) => id) });
      const unit = unitOfServices(services);
      return () => [
        header({
          title: nameOf(path), back, badge: state(application), about: `Application · ${count(services.length, "service")}`, description,
          actions: linkButton(isOperator() ? "Edit" : "View", link("edit", path)),
        }),
        fleetNote(), watch.tiles(unit, rateOf(application, watch.rates), totalHealth(services)),
        serviceTable("Services", services, watch.rates, listing), watch.charts(unit), watch.failures(),
      ];
    },
  };
}

/** @returns {Page} */
export function newApplicationPage() {
  const listing = new Listing(10);
  /** @type {Set<string>} */
  const chosen = new Set();

  /** @param {Values} values */
  function create(values) {
    const name = values.text("name");
    const spec = { description: values.text("description") || undefined, backendServices: [...chosen] };
    return review({
      title: `Create ${name}`, verb: "Create", done: () => go(link("applications", `turnout/applications/${name}`)),
      send: (options) => post("put", { document: { apiVersion: "turnout/v1", kind: "Application", metadata: { name }, spec } }, options),
    });
  }

  /** @param {string[]} paths */
  function picker(paths) {
    const matches = listing.matching(paths, (path) => `${nameOf(path)} ${placeOf(path)}`);
    return h("fieldset.picker", null,
      h("legend", null, `Services (${chosen.size} chosen)`), listing.search("Filter by name or project"),
      listing.slice(matches).map((path) => h("label.check", { key: path },
        h("input", { type: "checkbox", value: path, checked: chosen.has(path), onchange: () => chosen.delete(path) || chosen.add(path) }),
        nameOf(path), h("small", null, placeOf(path)))),
      listing.footer(matches.length));
  }

  return {
    title: "New application",
    async load() {
      // A Kubernetes Service has no backend service of its own to name.
      const paths = [...new Set((await get("services")).sort(byName).map(({ id }) => parseID(id).path))]
        .filter((path) => ["backendServices", "targetPools", "gdcBackendServices"].includes(parseID(path).collection));
      return () => [
        header({ title: "New application", back, about: "It only groups services for watching, and changes no traffic." }),
        h("div.card.narrow", null, isOperator()
          ? form(create,
            field("Name", input("name", { required: true, placeholder: "shop" }), "Lower-case letters, digits and hyphens."),
            field("Description", input("description")), picker(paths), h("div.actions", null, submitButton("Review")))
          : empty("lock", "This takes an admin", "Applications span projects, so making one takes an admin's token for all projects.")),
      ];
    },
  };
}
