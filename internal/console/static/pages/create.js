import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, link } from "../lib/links.js";
import { mayEdit, session } from "../lib/session.js";
import { field, form, input, segments, select, submitButton, textarea } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { button, empty, header, linkButton } from "../parts/layout.js";
import { review } from "../parts/review.js";

/** @import {Page} from "../lib/page.js" */
/** @import {Values} from "../parts/forms.js" */

/** @returns {Page} */
export function createPage() {
  let protocol = "HTTP";
  let zoneCount = 1;

  /** @param {Values} values */
  function create(values) {
    const [name, project, zones] = [values.text("name"), values.text("project") || "default", values.all("zone")];
    const backends = values.all("backends").flatMap((text, i) => text.split(/[\s,]+/).filter(Boolean).map((address) => ({ address, zone: zones[i]?.trim() })));
    const exposure = { name, protocol, listen: values.text("listen"), backends, healthPath: values.text("healthPath") };
    return review({
      title: `Create ${name}`, about: "These are the resources that make up the balancer. Each can be edited afterwards.", verb: "Create",
      send: (options) => post("expose", exposure, { ...options, project }),
      done: () => go(link("balancers", `projects/${project}/global/forwardingRules/${name}`)),
    });
  }

  /** @param {number} i */
  const zone = (i) => h("div.row.zone-row", null,
    field("Zone", input("zone", { value: `local-${String.fromCharCode(97 + (i % 26))}`, required: i === 0 })),
    field("Backends", textarea("backends", { rows: 2, required: i === 0, placeholder: "10.0.1.1:3000\n10.0.1.2:3000" }),
      i === 0 ? "IP:PORT, one to a line. A port alone means 127.0.0.1." : "A zone without backends is left out."));

  const fields = () => form(create,
    h("div.row", null,
      field("Name", input("name", { required: true, placeholder: "shop" }), "Lower-case letters, digits and hyphens."),
      field("Project", session.projects ? select("project", session.projects.map((name) => [name, name]), "") : input("project", { value: "default" }))),
    h("div.row", null,
      field("Listen on", input("listen", { required: true, placeholder: "8080" }), "PORT for 127.0.0.1, :PORT for every address, or IP:PORT."),
      h("div.field", null, h("span", null, "Protocol"), segments("protocol", [["HTTP", "HTTP"], ["TCP", "TCP"]], protocol, (chosen) => (protocol = chosen)))),
    h("hr"),
    Array.from({ length: zoneCount }, (_, i) => zone(i)),
    h("div.actions", null, button([icon("plus"), "Add a zone"], () => zoneCount++, { class: "small" })),
    h("hr"),
    field("Health check path", input("healthPath", { placeholder: "/healthz" }), "Without one, a backend is healthy while it takes connections."),
    h("div.actions", null, submitButton("Review"), linkButton("Cancel", link("balancers"))));

  return {
    title: "New balancer",
    load: async () => () => [
      header({ title: "New balancer", back: ["Balancers", link("balancers")], about: "An address, and the backends to share its traffic among." }),
      h("div.card.narrow", null, mayEdit() ? fields() : empty("lock", "This takes an editor", `The token ${session.name} has the ${session.role} role, which only reads.`)),
    ],
  };
}
