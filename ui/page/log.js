// The views of the log: which page is shown, and how it follows the helper.

import { showChart } from "./chart.js";
import { Offline, requestJSON } from "./connection.js";
import { byId, el, explain, onButton, patch } from "./dom.js";
import { capital, count } from "./format.js";
import { projectAt, setLogged } from "./projects.js";
import { NO_FILTERS, current, filterOf, go, isFiltered } from "./route.js";
import { callRows, groupRows } from "./rows.js";
import * as table from "./table.js";
import { announce } from "./toasts.js";

/** @import {Route} from "./route.js" */
/** @import {Column, Row} from "./table.js" */
/** @import {CallPage, Sums} from "./types.js" */

const PAGE_LENGTH = 100;

const chart = byId("chart", HTMLElement);
const empty = byId("empty", HTMLElement);
const waitingButton = byId("waiting", HTMLButtonElement);
const previous = byId("previous", HTMLButtonElement);
const next = byId("next", HTMLButtonElement);

let nextStart = "";
/** The table shows another page than the one that is wanted. */
let outdated = true;
/** The rows were not reordered, because the user is reading them. */
let behind = false;
/** The rows could not be loaded. */
let failed = false;
let waiting = 0;
let toldNotices = "[]";

/** Returns where each page from the second to the shown one starts. */
const starts = () => current().pages.split(".").filter(Boolean);

/**
 * @param {() => void} reload is called to show the same page anew
 * @param {() => void} refresh is called when the table can catch up
 */
export function startLog(reload, refresh) {
  /** @param {string[]} to */
  const turn = (to) => go({ pages: to.join(".") });
  previous.addEventListener("click", () => outdated || turn(starts().slice(0, -1)));
  next.addEventListener("click", () => outdated || turn([...starts(), nextStart]));
  waitingButton.addEventListener("click", () => (current().pages ? turn([]) : reload()));
  onButton(empty, () => go(current().pages ? { pages: "" } : NO_FILTERS));
  table.onHold(() => (behind && !table.isHeld() ? refresh() : showLiveness()));
}

/** Makes the next answer replace the table, even while the user is reading it. */
export function outdate() {
  [outdated, waiting] = [true, 0];
  table.setBusy(true);
}

function showLiveness() {
  const paused = table.isHeld() || current().pages !== "";
  const [state, text] = failed ? ["stopped", "Not loaded"] : paused ? ["paused", "Paused while you read"] : ["running", "Live"];
  patch(byId("live", HTMLElement), el("span", { class: `state ${state}` }), text);
  waitingButton.hidden = waiting === 0;
  patch(waitingButton, waiting < PAGE_LENGTH ? `Show ${waiting} more` : "Show the latest");
}

/** @param {Route} route */
function explainEmpty(route) {
  if (route.pages) {
    explain(empty, "This page is empty", "Its calls have left the log.", "Go to the first page");
  } else if (isFiltered(route)) {
    explain(empty, "No calls match", "Calls that fit these filters appear here as they are made.", "Clear filters");
  } else if (projectAt(route.project)?.sandbox.network === "allow") {
    explain(empty, "Nothing was blocked", "In mode Allow, only blocked calls are logged. Choose Log to see them all.");
  } else {
    explain(empty, "No calls yet", "Run a command such as `fend npm install`, and each connection that it makes appears here.");
  }
}

/**
 * @param {Route} route
 * @param {{columns: Column[], rows: Row[]}} page
 * @param {string} following the start of the next page, or ""
 * @param {string} total
 */
function show(route, { columns, rows }, following, total) {
  behind = !outdated && table.isHeld();
  if (behind) {
    waiting = table.updateInPlace(rows);
  } else {
    if (outdated) table.replace(capital(route.view), columns, rows);
    else table.update(rows);
    [outdated, failed, waiting, nextStart] = [false, false, 0, following];
    empty.hidden = true;
    if (rows.length === 0) explainEmpty(route);
    const skipped = starts().length * PAGE_LENGTH;
    patch(byId("place", HTMLElement), rows.length > 0 && `${count(skipped + 1)}–${count(skipped + rows.length)}${total}`);
    [previous.disabled, next.disabled] = [route.pages === "", following === ""];
  }
  table.setBusy(false);
  showLiveness();
}

/** Takes away rows that may be old, or of other filters. */
function withdrawRows() {
  table.update([]);
  [outdated, failed, behind, waiting] = [true, true, false, 0];
  empty.hidden = previous.disabled = next.disabled = true;
  patch(byId("place", HTMLElement));
  showLiveness();
}

/**
 * Asks the helper, and if that fails, calls withdraw before it throws.
 * @param {string} name
 * @param {object} query
 * @param {AbortSignal} signal
 * @param {() => void} withdraw
 */
async function ask(name, query, signal, withdraw) {
  try {
    return await requestJSON(name, query, signal);
  } catch (error) {
    if (!signal.aborted && !(error instanceof Offline)) withdraw();
    throw error;
  }
}

/** @param {AbortSignal} signal */
export async function loadCalls(signal) {
  const route = current();
  /**
   * @param {string | undefined} from
   * @returns {Promise<CallPage>}
   */
  const list = (from) => ask("calls", { filter: filterOf(route), from }, signal, withdrawRows);
  const page = await list(starts().at(-1));
  show(route, callRows(route, page.calls), page.next, "");
  // Some of the shown rows are no longer on the newest page, so fetch them by id.
  if (waiting > 0) table.updateInPlace(callRows(route, (await list(table.firstId())).calls).rows);
}

/** @param {AbortSignal} signal */
export async function loadSums(signal) {
  const route = current();
  const groupBy = route.view === "calls" ? "" : route.view.slice(0, -1);
  const skip = groupBy ? Number(starts().at(-1) ?? 0) : 0;
  const zone = { timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone, utcOffset: -60 * new Date().getTimezoneOffset() };
  const query = { filter: filterOf(route), groupBy, order: route.order, skip, ...zone };
  /** @type {Sums} */
  const sums = await ask("sums", query, signal, () => {
    chart.hidden = true;
    if (groupBy) withdrawRows();
  });
  chart.hidden = false;
  setLogged(sums.projects, sums.goneProjects);
  showChart(sums);
  if (groupBy) {
    const end = skip + sums.groups.length;
    show(route, groupRows(route, sums.groups), end < sums.groupCount ? String(end) : "", ` of ${count(sums.groupCount)}`);
  }
  const notices = JSON.stringify(sums.notices);
  if (notices !== toldNotices && sums.notices.length > 0) announce(sums.notices);
  toldNotices = notices;
}
