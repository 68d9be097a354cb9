// What the page shows is kept in the URL's fragment, so that Back and Reload work.

import { DAY, HOUR, MINUTE } from "./format.js";

/**
 * time is a key of RANGES, or FROM-UNTIL in milliseconds. pages has, with dots between them,
 * where each page from the second to the shown one starts: a call's id, a command's time, or a number of groups or files.
 * changes is the id of the command under review, and part which of its changes are shown.
 * @typedef {typeof DEFAULTS} Route
 */

const DEFAULTS = { project: "", view: "calls", verdict: "", host: "", package: "", time: "", order: "last", pages: "", only: "", changes: "", part: "" };

export const NO_FILTERS = { verdict: "", host: "", package: "", time: "" };

export const RANGES = new Map([
  ["", { label: "All time", length: 0 }],
  ["15m", { label: "Last 15 minutes", length: 15 * MINUTE }],
  ["1h", { label: "Last hour", length: HOUR }],
  ["24h", { label: "Last 24 hours", length: DAY }],
  ["7d", { label: "Last 7 days", length: 7 * DAY }],
  ["30d", { label: "Last 30 days", length: 30 * DAY }],
]);

/** @type {Record<string, RegExp>} */
const VALID = {
  view: /^(calls|hosts|packages|commands|stopped|rules)$/,
  only: /^(held|changed)$/,
  changes: /^[\dA-Za-z]{1,32}$/,
  part: /^(held|landed)$/,
  verdict: /^(allowed|blocked)$/,
  time: new RegExp(`^(${[...RANGES.keys()].join("|")}|\\d{1,13}-\\d{1,13})$`),
  pages: /^[\da-f]{1,32}(\.[\da-f]{1,32})*$/,
  order: /^(last|first|name|allowed|blocked|sent|received)$/,
};

export const fragment = () => new URLSearchParams(location.hash.slice(1));

/** @returns {Route} */
export function current() {
  const given = [...fragment()].filter(([name, value]) => Object.hasOwn(DEFAULTS, name) && (VALID[name]?.test(value) ?? true));
  return { ...DEFAULTS, ...Object.fromEntries(given) };
}

/** @param {Partial<Route>} change any but an empty one leads back to the first page, and one of view or project ends a review */
export function href(change) {
  if (Object.keys(change).length > 0) change = { pages: "", ...change };
  if ("view" in change || "project" in change) change = { changes: "", part: "", ...change };
  const defaults = new Map(Object.entries(DEFAULTS));
  const differing = Object.entries({ ...current(), ...change }).filter(([name, value]) => value !== defaults.get(name));
  return `#${new URLSearchParams(differing)}`;
}

/** @param {Partial<Route>} change */
export function go(change) {
  location.hash = href(change);
}

/**
 * Goes there with no entry in the history.
 * @param {Partial<Route>} change
 */
export function amend(change) {
  location.replace(href(change));
}

/** @param {Route} route */
export const isReview = (route) => route.view === "commands" && route.changes !== "";

/** @param {Route} route */
export const isFiltered = (route) => Boolean(route.verdict || route.host || route.package || route.time);

/**
 * Returns the route's times in milliseconds. Zero is no bound.
 * @param {Route} route
 */
export function times(route) {
  const range = RANGES.get(route.time);
  if (range) return { since: range.length && Date.now() - range.length, until: 0 };
  const [since = 0, until = 0] = route.time.split("-").map(Number);
  return { since, until };
}

/**
 * Returns the route as a CallFilter.
 * @param {Route} route
 */
export function filterOf(route) {
  const { since, until } = times(route);
  /** @param {number} ms */
  const nanos = (ms) => String(BigInt(ms) * 1_000_000n);
  return { project: route.project, verdict: route.verdict, host: route.host, package: route.package, since: nanos(since), until: nanos(until) };
}
