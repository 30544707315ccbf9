// Turns a node's growing totals into rates.

/** @import {Route, Traffic} from "./messages.js" */
/** @typedef {{count: number, errors: number}} Tally */

/** A rate spans this many readings, which steadies it. */
const READINGS = 3;

export class Rates {
  /** @type {{time: number, totals: Map<string, Tally>}[]} */
  #readings = [];

  /** @param {Traffic} traffic */
  add(traffic) {
    /** @type {Map<string, Tally>} */
    const totals = new Map();
    /** @type {(item: {count: number, errors?: number}, ...parts: (string | undefined)[]) => void} */
    const tally = (item, ...parts) => {
      const sum = totals.get(parts.join("\n")) ?? { count: 0, errors: 0 };
      totals.set(parts.join("\n"), { count: sum.count + item.count, errors: sum.errors + (item.errors ?? 0) });
    };
    for (const path of traffic.paths ?? []) {
      tally(path, "frontend", path.frontend);
      tally(path, "service", path.service);
    }
    for (const route of traffic.routes ?? []) {
      tally(route, "route", route.matcher, route.rule);
      tally(route, "target", route.matcher, route.rule, route.service);
    }
    for (const group of traffic.groups ?? []) tally(group, "group", group.service, group.group, group.zone);
    for (const endpoint of traffic.endpoints ?? []) tally(endpoint, "endpoint", endpoint.service, endpoint.name);
    this.#readings = [...this.#readings, { time: Date.parse(traffic.time), totals }].slice(-READINGS);
  }

  /** @param {Route} route the result counts all that it has taken */
  taken({ matcher, rule }) {
    return this.#readings.at(-1)?.totals.get(["route", matcher, rule].join("\n"))?.count ?? 0;
  }

  /**
   * Returns the figures for each second, or undefined before the second reading.
   * @param {"frontend" | "service" | "route" | "target" | "group" | "endpoint"} kind
   * @param {(string | undefined)[]} names as add() lists them
   * @returns {Tally | undefined}
   */
  of(kind, ...names) {
    const [first, last, key] = [this.#readings[0], this.#readings.at(-1), [kind, ...names].join("\n")];
    if (!first || !last || last.time <= first.time) return undefined;
    // Totals start again with the process.
    const rate = (/** @type {keyof Tally} */ field) =>
      (Math.max(0, (last.totals.get(key)?.[field] ?? 0) - (first.totals.get(key)?.[field] ?? 0)) * 1000) / (last.time - first.time);
    return { count: rate("count"), errors: rate("errors") };
  }
}

/** @param {(Tally | undefined)[]} tallies */
export function sum(tallies) {
  const total = { count: 0, errors: 0 };
  for (const tally of tallies) {
    if (!tally) return undefined;
    total.count += tally.count;
    total.errors += tally.errors;
  }
  return total;
}
