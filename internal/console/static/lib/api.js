// Calls to Turnout's API, with the token that this browser holds.

/** @import * as m from "./messages.js" */

/**
 * @typedef {Record<string, string | number | boolean | string[] | undefined>} Query
 * @typedef {{session: m.Session, balancers: m.Balancer[], topology: m.Topology, services: m.Service[], service: m.ServiceDetail,
 *   applications: m.Application[], parts: m.Part[], source: m.Source, nodes: m.Node[], history: m.Commit[], [commit: `history/${number}`]: m.Change[],
 *   traffic: m.Traffic, "traffic/series": m.Series, logs: m.Logs}} Reads
 * @typedef {{edit: m.Result, put: m.Result, delete: m.Result, expose: m.Result, drain: m.Result, [rollback: `history/${number}/rollback`]: m.Result,
 *   explain: m.Explanation, simulate: m.Simulation[], [node: `nodes/${string}`]: m.Node[]}} Posts
 */

const TOKEN = "turnout.token";
const READ_TIMEOUT_MS = 20_000;

/** A refusal, or with status 0 a call that got no reply. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * For a promise's catch(). Anything but a Failure is a bug, and stays thrown.
 * @param {unknown} error
 */
export function asFailure(error) {
  if (error instanceof Failure) return error;
  throw error;
}

export function token() {
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
}

/**
 * @param {string} secret
 * @param {boolean} lasting keeps it after the tab is closed
 */
export function keepToken(secret, lasting) {
  (lasting ? localStorage : sessionStorage).setItem(TOKEN, secret);
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/**
 * @template {keyof Reads} Route
 * @param {Route} route
 * @param {Query} [query]
 * @returns {Promise<Reads[Route]>}
 */
export function get(route, query) {
  return /** @type {Promise<Reads[Route]>} */ (call(route, query, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) }));
}

/**
 * @template {keyof Posts} Route
 * @param {Route} route
 * @param {object} body
 * @param {Query} [query]
 * @returns {Promise<Posts[Route]>}
 */
export function post(route, body, query) {
  return /** @type {Promise<Posts[Route]>} */ (call(route, query, { method: "POST", body: JSON.stringify(body) }));
}

/**
 * @param {string} route
 * @param {Query | undefined} query
 * @param {RequestInit} request
 * @returns {Promise<unknown>}
 */
async function call(route, query, request) {
  const search = new URLSearchParams({ prettyPrint: "false" });
  for (const [name, values] of Object.entries(query ?? {})) {
    for (const value of [values ?? []].flat()) search.append(name, String(value));
  }
  const secret = token() ?? "";
  if (!/^[!-~]+$/.test(secret)) throw new Failure(401, "That is not a token: paste the whole line, and nothing else.");
  let response, text;
  try {
    response = await fetch(`turnout/v1/${route}?${search}`, { ...request, cache: "no-store", headers: { Authorization: `Bearer ${secret}` } });
    text = await response.text();
  } catch {
    throw new Failure(0, `${location.host} doesn't answer: check that turnout serve is running.`);
  }
  /** @type {{error?: {errors: {message: string}[]}}} */
  let reply;
  try {
    reply = JSON.parse(text);
  } catch {
    throw new Failure(response.status, `The server answered ${response.status}: ${text.slice(0, 200)}`);
  }
  if (!response.ok) throw new Failure(response.status, reply.error?.errors.map((cause) => cause.message).join("\n") ?? response.statusText);
  return reply;
}
