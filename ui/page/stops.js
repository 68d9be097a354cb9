// What the audit and the minimum release age kept from one command.

import { el } from "./dom.js";
import { capital, count, visible } from "./format.js";

/** @import {ListedCommand, Stop} from "./changetypes.js" */

const ADVISORIES = "https://osv.dev/vulnerability/";

const OUTCOMES = new Map([
  ["blocked", "Blocked by the audit"],
  ["declined", "You declined it"],
  ["deleted", "Deleted from the sandbox"],
  ["unaudited", "Blocked, since it could not be audited"],
  ["withheld", "Withheld by the release age"],
]);

/** @param {Stop} stop */
function itemOf({ outcome, release, why, severity, advisory, alternative }) {
  const young = outcome === "withheld";
  const instead = young ? `The command got ${alternative} instead.` : `Version ${alternative} fixes it.`;
  return el(
    "li",
    {},
    el(
      "p",
      {},
      release !== "" && el("bdi", { class: "release" }, visible(release)),
      severity !== "" && el("span", { class: "badge grave" }, capital(severity)),
      el("span", { class: young ? "withheld" : "failed" }, OUTCOMES.get(outcome) ?? outcome),
      advisory !== "" && el("a", { href: ADVISORIES + encodeURIComponent(advisory), target: "_blank", rel: "noreferrer" }, visible(advisory)),
    ),
    el("p", { class: "muted" }, why !== "" && el("bdi", {}, capital(visible(why)).replace(/\.?$/, ".")), alternative !== "" && el("span", {}, visible(instead))),
  );
}

/** @param {ListedCommand} listed */
export function stopsOf({ stops, stopCount }) {
  const more = stopCount - stops.length;
  return el("ul", { class: "stops" }, ...stops.map(itemOf), more > 0 && el("li", { class: "muted" }, `And ${count(more)} more, which the log had no room for`));
}
