// The views of recent commands, and of what was kept from them.

import { requestJSON } from "./connection.js";
import { arrowKeys, byId, el, explain, onButton, patch } from "./dom.js";
import { capital, count, counted, day, isToday, millis, pathOf, second, visible } from "./format.js";
import { pageLinks, startOf } from "./pager.js";
import { nameOf, projectAt } from "./projects.js";
import { NO_FILTERS, current, go, href } from "./route.js";
import { stopsOf } from "./stops.js";

/** @import {Child} from "./dom.js" */
/** @import {Route} from "./route.js" */
/** @import {CommandChanges, CommandPage, ListedCommand} from "./changetypes.js" */

const SHOWN_FILES = 4;

/** @type {Record<string, [string, string]>} */
const EMPTY = {
  "": ["No commands yet", "Run one such as `fend npm install`, and it appears here with the files that it changed and the hosts that it called."],
  changed: ["No command has changed files", "One that does appears here, and can be undone."],
  held: ["Nothing is held", "A change to a file that your computer would run waits here until you apply or discard it."],
  stopped: ["Nothing was stopped", "A package that the audit blocks, or a release that is too young, appears here once its command has ended."],
};

const list = byId("command-list", HTMLElement);
const absence = byId("no-commands", HTMLElement);
const choices = byId("only", HTMLElement);
const pager = byId("command-pager", HTMLElement);

/** The query whose answer the list has. */
let listed = "";
/** @type {Map<string, HTMLElement>} */
let items = new Map();

onButton(choices, ({ value }) => go({ only: value }));
arrowKeys(list, "ArrowUp", "ArrowDown");
list.addEventListener("keydown", ({ key, target }) => {
  const link = key === "Enter" && target instanceof HTMLLIElement && target.querySelector(".open");
  if (link instanceof HTMLElement) link.click();
});
document.addEventListener("keydown", ({ key, target }) => {
  const nowhere = target === document.body || (target instanceof Element && target.matches("#views a, #only button"));
  if (key === "ArrowDown" && nowhere) items.values().next().value?.focus();
});

/** @param {Route} route */
const queryOf = (route) => ({ project: route.project, only: route.view === "stopped" ? "stopped" : route.only, before: startOf(route) });

/** @param {number} ms */
function duration(ms) {
  if (ms < 60_000) return `${(Math.max(ms, 100) / 1000).toFixed(ms < 9950 ? 1 : 0)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/** @param {ListedCommand} listed */
function statusOf({ command, running }) {
  if (running) return el("span", { class: "muted" }, el("span", { class: "state running" }), "Running");
  // An entry with no network mode is not from the log, as an undo is not, so it was not cut off.
  if (command.status === undefined) return command.network !== "" && el("span", { class: "muted" }, "Cut off");
  const took = duration(Number(command.durationMs));
  return command.status === 0 ? el("span", { class: "muted" }, took) : el("span", { class: "failed" }, `Status ${command.status}`, el("span", { class: "muted" }, ` · ${took}`));
}

/**
 * @param {string} label
 * @param {...Child} content
 */
const fact = (label, ...content) => el("div", { class: "fact" }, el("span", { class: "muted" }, label), el("div", {}, ...content));

/** @param {CommandChanges} changes */
function filesOf({ held, applied, undone, discarded, files }) {
  const more = (held || applied) - Math.min(files.length, SHOWN_FILES);
  const others = Object.entries({ landed: held && applied, undone, discarded }).filter(([, n]) => n > 0);
  return fact(
    "Files",
    held > 0 && el("span", { class: "badge held" }, `${count(held)} held`),
    ...files.slice(0, SHOWN_FILES).map((file) => el("span", { class: `path ${file.change}`, title: capital(file.change) }, pathOf(file))),
    more > 0 && el("span", { class: "muted" }, `and ${count(more)} more`),
    ...others.map(([state, n]) => el("span", { class: "badge plain" }, `${count(n)} ${state}`)),
    held + applied + undone + discarded === 0 && el("span", { class: "muted" }, "Listed when it ends"),
  );
}

/** @param {ListedCommand} listed */
function hostsOf({ command, hosts, hostCount, moreCalls }) {
  const from = millis(command.time);
  const until = command.status === undefined ? Date.now() : from + Number(command.durationMs);
  const during = { ...NO_FILTERS, project: command.project, time: `${from}-${(Math.floor(until / 1000) + 2) * 1000}` };
  const more = hostCount - hosts.length;
  return fact(
    "Hosts",
    ...hosts.map(({ name, allowed, blocked }) =>
      el(
        "a",
        { class: `verdict ${blocked === "0" ? "allowed" : "blocked"}`, title: `${count(allowed)} allowed, ${count(blocked)} blocked`, href: href({ ...during, view: "calls", host: `"${name}"` }) },
        el("bdi", {}, visible(name)),
        blocked !== "0" && el("span", { class: "unseen" }, ", blocked"),
      ),
    ),
    (more > 0 || moreCalls) && el("a", { class: "muted", href: href({ ...during, view: "hosts" }) }, moreCalls ? "and perhaps more" : `and ${count(more)} more`),
  );
}

/**
 * @param {Route} route
 * @param {ListedCommand} listed
 */
function contentOf(route, listed) {
  const { command, stopCount } = listed;
  const [at, line] = [millis(command.time), visible(command.command)];
  const changes = route.view === "commands" && projectAt(command.project) && listed.changes;
  const label = changes && (changes.held > 0 ? "Review" : changes.applied > 0 ? "Diff and undo" : "Diff");
  return [
    el("time", { class: "muted", title: new Date(at).toLocaleString() }, !isToday(at) && el("span", {}, `${day(at)} `), second(at)),
    el(
      "div",
      { class: "what" },
      el("p", {}, el("bdi", { class: "line", title: line }, line), !route.project && el("bdi", { class: "badge plain" }, nameOf(command.project)), statusOf(listed)),
      changes && filesOf(changes),
      (listed.hostCount > 0 || listed.moreCalls) && hostsOf(listed),
      route.view === "stopped"
        ? stopsOf(listed)
        : stopCount > 0 && fact("Stopped", el("a", { href: href({ view: "stopped", project: command.project, pages: String(BigInt(command.time) + 1n) }) }, summaryOf(listed))),
    ),
    changes &&
      el(
        "a",
        { class: changes.held > 0 ? "open button primary" : "open button", href: href({ view: "commands", project: command.project, changes: changes.id }), "aria-label": `${label}: ${line}` },
        label,
      ),
  ];
}

/** @param {ListedCommand} listed */
function summaryOf({ stops, stopCount }) {
  const first = stops[0]?.release;
  return first ? visible(first) + (stopCount > 1 ? ` and ${count(stopCount - 1)} more` : "") : counted(stopCount, "download");
}

/** Empties the list if it has another page than the route's. */
export function showCommands() {
  const route = current();
  byId("command-filters", HTMLElement).hidden = route.view === "stopped";
  byId("stopped-help", HTMLElement).hidden = route.view !== "stopped";
  for (const choice of choices.querySelectorAll("button")) choice.ariaPressed = String(choice.value === route.only);
  if (listed === JSON.stringify(queryOf(route))) return;
  [listed, items] = ["", new Map()];
  list.replaceChildren();
  pager.replaceChildren();
  absence.hidden = true;
}

/** @param {AbortSignal} signal */
export async function loadCommands(signal) {
  const route = current();
  const query = queryOf(route);
  /** @type {CommandPage} */
  const { commands, next } = await requestJSON("commands", query, signal);
  // Each command keeps its element, and so the focus.
  const before = items;
  [listed, items] = [JSON.stringify(query), new Map()];
  for (const one of commands) {
    const key = `${one.command.time} ${one.command.project}`;
    const item = before.get(key) ?? el("li", { tabindex: "-1", class: before.size > 0 && "arrived" });
    patch(item, ...contentOf(route, one));
    items.set(key, item);
  }
  for (const [key, item] of before) if (!items.has(key)) item.remove();
  [...items.values()].forEach((item, i) => list.children[i] === item || list.insertBefore(item, list.children[i] ?? null));
  absence.hidden = true;
  if (commands.length === 0) explain(absence, ...(EMPTY[query.only] ?? ["", ""]));
  patch(pager, ...pageLinks(route, next === "0" ? "" : next));
}
