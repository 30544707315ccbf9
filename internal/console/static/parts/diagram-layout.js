// Where the boxes of a balancer's diagram go. Heights are in pixels, and widths in percent.

/** @import {Endpoint, Group, Route, Service} from "../lib/messages.js" */

/**
 * Each y is a box's middle.
 * @typedef {{y: number, group: Group, endpoints: {y: number, endpoint: Endpoint}[], more?: {y: number, count: number}}} GroupBox
 * @typedef {{y: number, service: Service, groups: GroupBox[], more?: {y: number, count: number}}} ServiceBox
 * @typedef {{y: number, route: Route}} RouteBox
 * @typedef {{left: number, right: number}} Column
 */

/** @satisfies {Record<string, Column>} */
export const columns = {
  rule: { left: 0, right: 13 },
  route: { left: 20, right: 34 },
  service: { left: 42, right: 56.5 },
  zone: { left: 63.5, right: 78.5 },
  endpoint: { left: 85, right: 100 },
};

const BOX = 62;
const LINE = 27;
const BETWEEN_SERVICES = 8;
/** This keeps the rule on the first screen of a tall diagram. */
const LOWEST_RULE = 300;
const MOST_GROUPS = 8;

/** @param {{y: number}[]} boxes */
const middle = (boxes) => (Math.min(...boxes.map((box) => box.y)) + Math.max(...boxes.map((box) => box.y))) / 2;

/**
 * @param {Route[]} routes keep their order
 * @param {Service[]} services
 * @param {(service: Service) => boolean} isOpen
 */
export function layOut(routes, services, isOpen) {
  let bottom = 0;
  /** @param {number} height the result is the middle of that much new room */
  const take = (height) => (bottom += height) - height / 2;

  /** @type {(group: Group) => GroupBox} */
  const placeGroup = (group) => {
    const sample = group.sample ?? [];
    const rest = group.endpoints - sample.filter((endpoint) => !endpoint.state.startsWith("drain")).length;
    const rows = sample.length + (rest > 0 ? 1 : 0);
    const y = take(Math.max(BOX, rows * LINE + 8));
    const row = (/** @type {number} */ i) => y + (i - (rows - 1) / 2) * LINE;
    return { y, group, endpoints: sample.map((endpoint, i) => ({ y: row(i), endpoint })), more: rest > 0 ? { y: row(rows - 1), count: rest } : undefined };
  };

  const serviceBoxes = services.map(/** @returns {ServiceBox} */ (service) => {
    const all = isOpen(service) ? (service.groups ?? []) : [];
    if (all.length === 0) return { y: take(BOX), service, groups: [] };
    const unwell = (/** @type {Group} */ group) => Number(group.healthy < group.endpoints);
    const groups = (all.length > MOST_GROUPS ? all.toSorted((a, b) => unwell(b) - unwell(a)).slice(0, MOST_GROUPS) : all).map(placeGroup);
    const more = all.length > MOST_GROUPS ? { y: take(LINE), count: all.length - MOST_GROUPS } : undefined;
    take(BETWEEN_SERVICES);
    return { y: middle(groups), service, groups, more };
  });

  // A route is level with its services, as far as those above and below it leave room.
  const height = Math.max(bottom, routes.length * BOX);
  let above = -BOX / 2;
  const routeBoxes = routes.map(/** @returns {RouteBox} */ (route, i) => {
    const targets = serviceBoxes.filter((box) => route.targets?.some((target) => target.service === box.service.id));
    above = Math.min(Math.max(above + BOX, targets.length ? middle(targets) : 0), height - (routes.length - i - 0.5) * BOX);
    return { y: above, route };
  });
  return { height, rule: Math.min(middle(routeBoxes), LOWEST_RULE), routes: routeBoxes, services: serviceBoxes };
}
