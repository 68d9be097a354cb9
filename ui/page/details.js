// The dialog: all that the log has of one call, or a question before a wide rule.

import { button, byId, el } from "./dom.js";
import { bytes, capital, count, millis, nouns, visible } from "./format.js";
import { addRules } from "./policy.js";
import { nameOf, projectAt } from "./projects.js";
import { go } from "./route.js";

/** @import {Child} from "./dom.js" */
/** @import {ListedCall, Standing} from "./types.js" */

const WAY_OUT = { class: "primary", autofocus: "", "data-harmless": "" };

const dialog = byId("details", HTMLDialogElement);

dialog.addEventListener("click", ({ target, detail }) => target === dialog && detail < 2 && dialog.close());

/**
 * @param {string} label
 * @param {() => void} act
 * @param {Record<string, string>} [attributes]
 */
function closing(label, act, attributes) {
  return button(label, () => {
    dialog.close();
    act();
  }, attributes);
}

/**
 * @param {string} title
 * @param {...Child} content
 */
function open(title, ...content) {
  dialog.replaceChildren(el("div", {}, el("h2", { id: "details-title" }, el("bdi", {}, title)), ...content));
  dialog.showModal();
}

/**
 * Asks before a private address is opened, and opens one port at a time.
 * @param {string} project
 * @param {Standing} standing
 */
export function confirmPrivate(project, standing) {
  const closed = standing.ports.filter(({ verdict }) => verdict !== "allowed");
  const unlisted = standing.portCount - standing.ports.length;
  open(
    `Let ${nameOf(project)} reach a private address?`,
    el("p", {}, "It is on this computer or its local network. Every command of the project could reach it, install scripts too."),
    el(
      "ul",
      { class: "ports" },
      ...closed.map(({ allow }) =>
        el(
          "li",
          {},
          el("span", {}, ...allow.flatMap((rule, i) => [i > 0 && " and ", el("code", {}, rule)])),
          closing("Allow", () => addRules(project, "allow", { allow, deny: [] }), { "aria-label": `Allow ${allow.join(" and ")}` }),
        ),
      ),
    ),
    unlisted > 0 && el("p", { class: "muted" }, `It was called on ${count(unlisted)} more ${nouns(unlisted, "port")}. Each of its calls has an Allow of its own.`),
    el("div", { class: "buttons" }, el("span", {}), closing("Cancel", () => {}, WAY_OUT)),
  );
}

/** @param {Standing} standing */
export const describePorts = ({ ports }) => ports.map(({ target, verdict, reason }) => `${target}: ${verdict} (${reason})`).join("\n");

/** @param {ListedCall} listed */
export function showDetails({ call, standing, first }) {
  const host = call.host || call.address;
  const facts = Object.entries({
    Time: new Date(millis(call.time)).toLocaleString(undefined, { timeZoneName: "short" }) + (first ? ", the first call to this host" : ""),
    Project: visible(call.project),
    Command: call.command,
    Package: call.package,
    Process: call.process,
    Address: call.address,
    Port: call.port ? `${call.port} (${call.protocol})` : call.protocol,
    Secret: call.secret,
    Calls: call.count === "1" ? "" : count(call.count),
    Traffic: call.durationMs === "0" ? "" : `${bytes(call.bytesSent)} sent and ${bytes(call.bytesReceived)} received, in ${count(call.durationMs)} ms`,
    Now: standing?.ports[0] ? `${capital(standing.ports[0].verdict)}: ${standing.ports[0].reason}` : "",
  }).filter(([, value]) => value !== "");
  const rules = projectAt(call.project) && standing;
  open(
    host,
    el("p", { class: `verdict ${call.verdict}` }, `${capital(call.verdict)}: ${call.rule}`),
    el("dl", {}, ...facts.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)])),
    el(
      "div",
      { class: "buttons" },
      closing("Show this host's calls", () => go({ host: `"${host}"` }), { class: "link", "data-harmless": "" }),
      rules && rules.verdict !== "allowed" &&
        (rules.private ? closing("Allow…", () => confirmPrivate(call.project, rules)) : closing("Allow", () => addRules(call.project, "allow", rules))),
      rules && rules.verdict !== "blocked" && closing("Deny", () => addRules(call.project, "deny", rules)),
      closing("Close", () => {}, WAY_OUT),
    ),
  );
}
