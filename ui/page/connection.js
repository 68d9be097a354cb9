// The page's only way to the helper.
//
// When the helper ends, any program may take its port. So once the stream of events
// has broken, the page sends nothing but its token, which is useless without that
// helper, until a server answers with the same Fend-Proof header as before.

/** @import {Notice, Project} from "./types.js" */

/** @typedef {"live" | "lost" | "ended" | "refused"} State */
/** @typedef {{overview?: {projects: Project[]}, gone?: string}} Event gone is a project whose folder a request did not find */

const RETRY_AFTER = 1000;
const GONE = 410;

let token = "";
let proof = "";
let trusted = false;
/** @type {(event: Event) => void} */
let onEvent = () => {};

/** A request that was not sent, because the stream of events is down. The page already says so. */
export class Offline extends Error {}

/** A request that was refused, with the helper's words. */
export class Failure extends Error {
  /** @param {Notice} notice */
  constructor(notice) {
    super(notice.text);
    this.notice = notice;
  }
}

/**
 * @param {string} name
 * @param {string} secret
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
function send(name, secret, body, signal) {
  return fetch(`/api/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${secret}` },
    body: JSON.stringify(body),
    credentials: "omit",
    redirect: "error",
    signal,
  });
}

/**
 * Keeps the token for this tab alone, so that it can be reloaded.
 * @param {string} [value]
 */
function remember(value) {
  try {
    if (value !== undefined) sessionStorage.setItem("token", value);
    return sessionStorage.getItem("token") ?? "";
  } catch {
    return value ?? ""; // the browser allows no storage
  }
}

/** @param {URLSearchParams} link the fragment that the page was opened with */
export async function signIn(link) {
  const ticket = link.get("ticket");
  const redeemed = ticket ? await send("token", ticket, {}).catch(() => undefined) : undefined;
  token = remember(redeemed?.ok ? await redeemed.text() : (link.get("token") ?? undefined));
}

/**
 * @param {string} name
 * @param {Record<string, any>} body
 * @param {AbortSignal} [signal]
 */
export async function request(name, body, signal) {
  if (!trusted) throw new Offline();
  const response = await send(name, token, body, signal);
  if (response.status === GONE) onEvent({ gone: body.caller.dir });
  if (!response.ok) throw new Failure(await response.json());
  return response;
}

/**
 * Makes a request, and returns its answer. An answer that is no longer wanted throws, even if it has arrived whole.
 * @param {string} name
 * @param {Record<string, any>} body
 * @param {AbortSignal} [signal]
 */
export async function requestJSON(name, body, signal) {
  const answer = await (await request(name, body, signal)).json();
  signal?.throwIfAborted();
  return answer;
}

/**
 * Passes on the events of one stream, and says how it ended.
 * @param {(state: State) => void} onState
 * @param {AbortSignal} signal
 * @returns {Promise<State | "broken">}
 */
async function listen(onState, signal) {
  const response = token ? await send("events", token, {}, signal).catch(() => undefined) : null;
  if (response === undefined) return "lost";
  const shown = response?.headers.get("Fend-Proof");
  if (!response?.body || !shown || (proof && shown !== proof)) {
    token = remember("");
    return proof ? "ended" : "refused";
  }
  if (!response.ok) return "lost";
  [proof, trusted] = [shown, true];
  onState("live");
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const chunk = await reader.read().catch(() => undefined);
    if (!chunk || chunk.done) break;
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) onEvent(JSON.parse(line));
  }
  trusted = false;
  return "broken";
}

/**
 * Follows the helper until it cannot be reached. A hidden tab lets go of its
 * stream, since a browser opens only six connections to one server.
 * @param {(state: State) => void} onState
 * @param {(event: Event) => void} listener
 */
export async function follow(onState, listener) {
  onEvent = listener;
  for (;;) {
    while (document.hidden && proof) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const stream = new AbortController();
    document.addEventListener("visibilitychange", () => document.hidden && stream.abort(), { signal: stream.signal });
    const end = await listen(onState, stream.signal);
    if (stream.signal.aborted) continue;
    stream.abort();
    if (end !== "broken") return onState(end);
    await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
  }
}
