// The columns and rows of the three views of the log.

import { confirmPrivate, describePorts, showDetails } from "./details.js";
import { el } from "./dom.js";
import { ago, bytes, capital, count, day, isToday, millis, minute, second, visible } from "./format.js";
import { addRules } from "./policy.js";
import { nameOf, projectAt } from "./projects.js";
import { go } from "./route.js";
import { effect } from "./steady.js";

/** @import {Child} from "./dom.js" */
/** @import {Route} from "./route.js" */
/** @import {Column, Row} from "./table.js" */
/** @import {Group, ListedCall, Standing} from "./types.js" */

/**
 * @template T
 * @typedef {Column & {cell: (item: T) => HTMLElement}} Field
 */

/**
 * @param {string} kind
 * @param {string} text
 */
const cell = (kind, text) => el("td", { class: kind, title: text }, text);

/**
 * @param {string} text
 * @param {string} title
 */
const mark = (text, title) => el("span", { class: "badge", title }, text);

/** @param {string[]} projects */
const nameProjects = (projects) => (projects.length === 1 ? nameOf(projects[0] ?? "") : `${projects.length} projects`);

/**
 * It names the projects too, for a window that has no room for their column.
 * @param {string[]} projects
 * @param {HTMLElement} name
 * @param {...Child} notes
 */
const subjectCell = (projects, name, ...notes) =>
  el("td", { class: "subject" }, el("div", {}, name, el("div", { class: "notes" }, ...notes, el("bdi", { class: "owner" }, nameProjects(projects)))));

/**
 * @param {string} name
 * @param {string | false} [suffix]
 */
const hostName = (name, suffix) =>
  el("div", {}, el("span", { class: "name host", title: name }, el("bdi", { dir: "ltr" }, name)), suffix && el("span", { class: "muted" }, suffix));

/**
 * Each button keeps its place, so a second click never undoes the first.
 * @param {string} host
 * @param {string} project
 * @param {Standing | undefined} standing
 * @param {{allow: boolean, deny: boolean}} news whether a rule of that kind would tell more than the row does
 */
function actionsCell(host, project, standing, news) {
  if (!standing || !projectAt(project)) return el("td", { class: "actions" });
  /**
   * @param {"allow" | "deny"} action
   * @param {boolean} inForce
   * @param {string} text
   * @param {boolean} loud
   */
  const choice = (action, inForce, text, loud) =>
    el(
      "button",
      { type: "button", "data-action": action, class: !loud && "quiet", "aria-disabled": inForce && "true", "aria-label": `${text} ${host}`, ...effect(project, action, standing[action]) },
      text,
    );
  const [allowed, denied] = [standing.verdict === "allowed", standing.verdict === "blocked"];
  const off = denied && standing.rule === "";
  return el(
    "td",
    { class: "actions", title: describePorts(standing) },
    choice("deny", denied, off ? "Mode off" : denied ? "Denied" : "Deny", off || (denied && news.deny)),
    choice("allow", allowed, allowed ? "✓ Allowed" : standing.private ? "Allow…" : "Allow", !denied && news.allow),
  );
}

/**
 * @param {string} action
 * @param {string} project
 * @param {Standing | undefined} standing
 */
function decide(action, project, standing) {
  if (!standing || (action !== "allow" && action !== "deny")) return;
  if (action === "allow" && standing.private) confirmPrivate(project, standing);
  else addRules(project, action, standing);
}

/** @param {number} at */
const timeCell = (at) =>
  el("td", { class: "time" }, ...(isToday(at) ? [second(at)] : [el("span", { class: "day" }, `${day(at)}, `), minute(at)]));

/** @type {Field<ListedCall>[]} */
const CALL_FIELDS = [
  { label: "Time", kind: "time", cell: ({ call }) => timeCell(millis(call.time)) },
  { label: "Verdict", kind: "outcome", cell: ({ call }) => el("td", { class: `verdict ${call.verdict}` }, capital(call.verdict)) },
  {
    label: "Host",
    kind: "subject",
    cell: ({ call, first }) =>
      subjectCell(
        [call.project],
        hostName(call.host || call.address, call.protocol === "dns" ? "DNS" : call.port !== 0 && call.port !== 443 && `:${call.port}`),
        first && mark("New", "The project's first call to this host"),
        call.count !== "1" && el("span", { class: "badge plain" }, `${count(call.count)} calls`),
        call.secret !== "" && el("span", { class: "badge plain", title: call.secret }, "Secret"),
      ),
  },
  { label: "Package or command", kind: "source", cell: ({ call }) => cell(call.package ? "source" : "source muted", call.package || call.command || call.process) },
  { label: "Project", kind: "project", cell: ({ call }) => cell("project", nameOf(call.project)) },
  { label: "Reason", kind: "reason", cell: ({ call }) => el("td", { class: "reason", title: call.rule }, call.rule.replace(/^(allow|deny) \S+$/, "$1 rule")) },
  { label: "Sent", kind: "bytes extra", cell: ({ call }) => cell("bytes extra", call.bytesSent === "0" ? "" : bytes(call.bytesSent)) },
  {
    label: "Rule",
    kind: "actions",
    cell: ({ call, standing }) => actionsCell(call.host, call.project, standing, { allow: call.verdict === "blocked", deny: !call.rule.startsWith("deny ") }),
  },
];

/** @param {Group} group */
const peersOf = ({ peers, peerCount }) => peers.join(", ") + (peerCount > peers.length ? ` and ${count(peerCount - peers.length)} more` : "");

/** @type {Field<Group>[]} */
const COUNT_FIELDS = [
  {
    label: "Project",
    kind: "project",
    cell: ({ projects }) => el("td", { class: "project", title: projects.map(visible).join("\n") }, nameProjects(projects)),
  },
  { label: "Allowed", kind: "count", order: "allowed", cell: (g) => cell(g.allowed === "0" ? "count muted" : "count", g.allowed === "0" ? "–" : count(g.allowed)) },
  { label: "Blocked", kind: "count", order: "blocked", cell: (g) => cell(g.blocked === "0" ? "count muted" : "count blocked", g.blocked === "0" ? "–" : count(g.blocked)) },
  { label: "Sent", kind: "bytes", order: "sent", cell: (g) => cell("bytes", g.bytesSent === "0" ? "–" : bytes(g.bytesSent)) },
];

/** @type {Field<Group>} */
const LAST_SEEN = { label: "Last seen", kind: "seen", order: "last", cell: (g) => cell("seen", ago(millis(g.last))) };

const NEW_HOST = "First called in the last 24 hours";

/** @param {Standing | undefined} standing */
const partlyMark = (standing) =>
  standing?.partly ? el("span", { class: "badge plain", title: describePorts(standing) }, standing.partly === "blocked" ? "Partly denied" : "Partly allowed") : undefined;

/** @type {Field<Group>[]} */
const HOST_FIELDS = [
  { label: "Host", kind: "subject", order: "name", cell: (g) => subjectCell(g.projects, hostName(g.name), g.newHosts > 0 && mark("New", NEW_HOST), partlyMark(g.standing)) },
  { label: "Packages", kind: "peers extra", cell: (g) => cell("peers extra", peersOf(g)) },
  ...COUNT_FIELDS,
  { label: "First seen", kind: "seen", order: "first", cell: (g) => cell("seen", ago(millis(g.first))) },
  LAST_SEEN,
  { label: "Rule", kind: "actions", cell: (g) => actionsCell(g.name, g.projects[0] ?? "", g.standing, { allow: g.blocked !== "0", deny: true }) },
];

/** @type {Field<Group>[]} */
const PACKAGE_FIELDS = [
  {
    label: "Package",
    kind: "subject",
    order: "name",
    cell: (g) =>
      subjectCell(
        g.projects,
        el("bdi", { class: g.name ? "name" : "name muted", title: g.name }, g.name || "No package"),
        g.newHosts > 0 && mark(g.newHosts === 1 ? "New host" : `${count(g.newHosts)} new hosts`, NEW_HOST),
      ),
  },
  { label: "Hosts", kind: "peers", cell: (g) => cell("peers", peersOf(g)) },
  ...COUNT_FIELDS,
  { label: "Received", kind: "bytes", order: "received", cell: (g) => cell("bytes", g.bytesReceived === "0" ? "–" : bytes(g.bytesReceived)) },
  LAST_SEEN,
];

/**
 * @template T
 * @param {Field<T>[]} fields
 * @param {Route} route
 */
const shownFields = (fields, route) => fields.filter(({ kind }) => kind !== "project" || !route.project);

/**
 * @param {Route} route
 * @param {ListedCall[]} calls
 * @returns {{columns: Column[], rows: Row[]}}
 */
export function callRows(route, calls) {
  const columns = shownFields(CALL_FIELDS, route);
  const rows = calls.map((listed) => ({
    id: listed.id,
    cells: columns.map((field) => field.cell(listed)),
    act: (/** @type {string} */ action) => (action === "open" ? showDetails(listed) : decide(action, listed.call.project, listed.standing)),
  }));
  return { columns, rows };
}

/**
 * @param {Route} route
 * @param {Group[]} groups
 * @returns {{columns: Column[], rows: Row[]}}
 */
export function groupRows(route, groups) {
  const byHost = route.view === "hosts";
  const columns = shownFields(byHost ? HOST_FIELDS : PACKAGE_FIELDS, route);
  const rows = groups.map((group) => ({
    id: `"${group.name}"`,
    cells: columns.map((field) => field.cell(group)),
    act: (/** @type {string} */ action) =>
      action === "open" ? go({ view: "calls", [byHost ? "host" : "package"]: `"${group.name}"` }) : decide(action, group.projects[0] ?? "", group.standing),
  }));
  return { columns, rows };
}
