// The broker's HTTP API. Its types come from the OpenAPI description, which the tests fetch from a running broker.

/** @import { Command, operations } from "spinetail-api" */

/** @typedef {{ 200: { content: { "application/json": unknown } } }} JsonResponses */
/** @typedef {{ [P in keyof operations]: operations[P]["responses"] extends JsonResponses ? P : never }[keyof operations]} Path */
/** @template {Path} P @typedef {operations[P]["responses"][200]["content"]["application/json"]} Answer */
/** @template {keyof operations} P @typedef {operations[P]["parameters"]["query"]} Query */

/** The tab keeps the token and forgets it when closed. No cookie is set, so no request carries it unasked. */
const TOKEN = "token";
/** A little more than the broker allows itself. */
const PATIENCE_MS = 35_000;

export const login = { admin: false, version: "" };

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the broker did not answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @param {string | null} token */
export function setToken(token) {
  // A header cannot hold every character, and no token has any that this changes.
  if (token) sessionStorage.setItem(TOKEN, token.trim().replaceAll(/[^\w-]/g, "?"));
  else sessionStorage.removeItem(TOKEN);
}

/**
 * @param {keyof operations} path
 * @param {object} query
 * @param {RequestInit} options
 */
async function request(path, query, options) {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  const headers = { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`, "content-type": "application/json" };
  // Relative, so that a reverse proxy may serve the console under a path.
  const url = `api/v1/${path}?${new URLSearchParams(pairs)}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options, headers }).catch(() => {
    throw new Failure("The broker does not answer.", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Failure(body.error ?? `The broker answered with status ${response.status}.`, response.status);
}

/**
 * @template {Path} P
 * @param {P} path
 * @param {Query<P>} [query]
 * @returns {Promise<Answer<P>>}
 */
export async function get(path, query) {
  return (await request(path, query ?? {}, {})).json();
}

/**
 * @param {Command} body
 * @returns {Promise<Answer<"commands">>}
 */
export async function command(body) {
  return (await request("commands", {}, { method: "POST", body: JSON.stringify(body) })).json();
}

/** @returns {Promise<Answer<"reload">>} */
export async function reload() {
  return (await request("reload", {}, { method: "POST" })).json();
}

/** It takes as long as the queue is large. @param {string} queue */
export async function exported(queue) {
  return (await request("export", { queue }, { signal: null })).blob();
}
