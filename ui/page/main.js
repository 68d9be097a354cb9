// Signs in, and keeps the page in step with its URL and with the helper.

import { loadCommands, showCommands } from "./commands.js";
import { Offline, follow, signIn } from "./connection.js";
import { byId, explain, onButton } from "./dom.js";
import { showFilters } from "./filters.js";
import { showHeading } from "./heading.js";
import { showHeld } from "./held.js";
import { loadCalls, loadSums, outdate, startLog } from "./log.js";
import { stockTickets } from "./newtab.js";
import { markGone, setKnown, showProjects } from "./projects.js";
import { loadReview, showReview, startReview } from "./review.js";
import { current, fragment, href, isReview } from "./route.js";
import { loadRules } from "./rules.js";
import "./steady.js";
import { clearFailed, setFailed } from "./trouble.js";

/** @import {Event, State} from "./connection.js" */

/** The least pause between two requests of one kind. A slow one waits as long as it took. */
const PACE = 300;
/** How often the page follows the clock when nothing happens. */
const TICK = 30_000;

/** @type {Record<string, ((signal: AbortSignal) => Promise<void>)[]>} */
const LOADERS = { calls: [loadCalls, loadSums], commands: [loadCommands], stopped: [loadCommands], rules: [loadRules] };

const app = byId("app", HTMLElement);
const gate = byId("gate", HTMLElement);

/** Ends the requests for a page that is no longer wanted. */
let wanted = new AbortController();
/** @type {(() => void)[]} */
let loaders = [];

/**
 * Returns a function that runs load, or runs it once more if it is running.
 * @param {(signal: AbortSignal) => Promise<void>} load
 */
function paced(load) {
  const { signal } = wanted;
  let [running, due] = [false, false];
  const run = async () => {
    due = true;
    if (running) return;
    for (running = true; due && !signal.aborted; ) {
      due = false;
      const start = performance.now();
      try {
        await load(signal);
        clearFailed(load);
        showFrame();
      } catch (error) {
        if (!signal.aborted && !(error instanceof Offline)) setFailed(load, error, run);
      }
      await new Promise((resolve) => setTimeout(resolve, Math.max(PACE, performance.now() - start)));
    }
    running = false;
  };
  return run;
}

function refresh() {
  stockTickets();
  for (const loader of loaders) loader();
}

function reload() {
  wanted.abort();
  clearFailed();
  wanted = new AbortController();
  const route = current();
  loaders = (isReview(route) ? [loadReview] : (LOADERS[route.view] ?? [loadSums])).map(paced);
  refresh();
}

function showFrame() {
  showProjects();
  showHeading();
  showHeld();
}

function navigate() {
  showFrame();
  showFilters();
  showCommands();
  showReview();
  outdate();
  reload();
}

/** @param {Event} event */
function onEvent({ overview, gone }) {
  if (gone && !markGone(gone)) return;
  if (overview) setKnown(overview.projects);
  if (!app.hidden) {
    showFrame();
    refresh();
  } else if (overview) {
    app.hidden = false;
    navigate();
  }
}

/** @param {State} state */
function onState(state) {
  gate.hidden = true;
  app.inert = state !== "live";
  if (state === "live") return;
  byId("details", HTMLDialogElement).close();
  byId("toasts", HTMLElement).replaceChildren();
  if (state === "refused") {
    explain(gate, "This link no longer works", "Run `fend ui` for a new one, or choose Open Log Viewer in the menu bar.");
  } else {
    explain(gate, "Disconnected", "fend's helper has stopped. Your log and rules are kept: run `fend ui` to start it and open a new page.", state === "lost" ? "Try again" : undefined);
    gate.querySelector("button")?.focus();
  }
}

const hasSecret = () => fragment().has("token") || fragment().has("ticket");

const link = fragment();
history.replaceState(null, "", href({})); // without the secret
await signIn(link);
addEventListener("hashchange", () => (hasSecret() ? location.reload() : navigate()));
onButton(gate, () => {
  gate.hidden = true;
  follow(onState, onEvent);
});
setInterval(() => document.hidden || app.inert || refresh(), TICK);
startLog(navigate, refresh);
startReview(refresh);
follow(onState, onEvent);
