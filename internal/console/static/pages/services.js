import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link } from "../lib/links.js";
import { Rates } from "../lib/rates.js";
import { empty, header, linkButton } from "../parts/layout.js";
import { serviceTable } from "../parts/service-table.js";
import { Listing } from "../parts/table.js";
import { fleetNote } from "../parts/traffic.js";

/** @import {Page} from "../lib/page.js" */

/** @type {(query: URLSearchParams) => Page} */
export function servicesPage(query) {
  const [rates, listing] = [new Rates(), new Listing(25, query)];
  return {
    title: "Services",
    async load() {
      const [services, traffic] = await Promise.all([get("services"), get("traffic")]);
      rates.add(traffic);
      return () => [
        header({ title: "Services", about: "Each backend service. Open one to see its endpoints' probes, or to drain a backend." }),
        services.length > 0
          ? [fleetNote(), serviceTable("All services", services, rates, listing)]
          : h("div.card", null, empty("services", "No services yet", "A backend service comes with each balancer.", linkButton("Balancers", link("balancers")))),
      ];
    },
  };
}
