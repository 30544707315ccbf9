// Who is signed in, and what their role allows. The server enforces the same.

/** @import {Session} from "./messages.js" */

/** @type {Session} */
export const session = { name: "", role: "", node: "", nodes: 1 };

/** @param {Session} latest */
export function setSession(latest) {
  Object.assign(session, { projects: undefined, expires: undefined, stale: undefined }, latest);
}

export const mayEdit = () => session.role === "editor" || session.role === "admin";
export const seesAll = () => !session.projects;
export const isOperator = () => session.role === "admin" && seesAll();
