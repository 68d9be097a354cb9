// One command's changes with their diffs, and the buttons that apply, discard or undo them.
//
// What is shown never changes by itself. Each button sends the digest of what was
// shown, and the helper does nothing if that is out of date.

import { Failure, requestJSON } from "./connection.js";
import { cardOf } from "./diff.js";
import { byId, el, explain, patch, withCode } from "./dom.js";
import { capital, count, counted, millis, visible } from "./format.js";
import { pageLinks, startOf } from "./pager.js";
import { amend, current, go, href } from "./route.js";
import { settle } from "./settle.js";
import { effect } from "./steady.js";

/** @import {Route} from "./route.js" */
/** @import {FileDiff, Review} from "./changetypes.js" */

/**
 * @typedef {object} Shown
 * @property {Route} route
 * @property {Review} review
 * @property {Map<FileDiff, HTMLInputElement>} choices
 * @property {"fresh" | "busy" | "outdated"} state
 * @property {boolean} seen whether the end of the diff has been on the screen
 */

const place = byId("review", HTMLElement);
const scroller = byId("review-scroller", HTMLElement);
const content = byId("review-content", HTMLElement);
const absence = byId("no-review", HTMLElement);
const end = byId("review-end", HTMLElement);
const bar = byId("review-bar", HTMLElement);
const all = byId("choose-all", HTMLInputElement);
const [discard, proceed] = [byId("discard", HTMLButtonElement), byId("proceed", HTMLButtonElement)];
const again = byId("again", HTMLButtonElement);

/** @type {Shown | undefined} */
let shown;
let refresh = () => {};

const endWatcher = new IntersectionObserver((entries) => {
  if (!shown || !entries.some((entry) => entry.isIntersecting)) return;
  shown.seen = true;
  showBar();
});

/** @param {() => void} reload is called when the review is wanted anew */
export function startReview(reload) {
  refresh = reload;
}

content.addEventListener("change", showBar);
all.addEventListener("change", () => {
  for (const choice of shown?.choices.values() ?? []) choice.checked = all.checked;
  showBar();
});
again.addEventListener("click", reopen);
discard.addEventListener("click", () => act("discard"));
proceed.addEventListener("click", () => act(shown?.review.part === "held" ? "apply" : "undo"));
place.addEventListener("keydown", ({ key }) => key === "Escape" && go({ view: "commands" }));

/** @param {Route} route */
const keyOf = (route) => JSON.stringify([route.view, route.project, route.changes, route.part, route.pages]);

function clear() {
  shown = undefined;
  endWatcher.disconnect();
  content.replaceChildren();
  bar.hidden = end.hidden = absence.hidden = true;
}

function reopen() {
  clear();
  refresh();
}

/** Takes the review away if it is not the route's. */
export function showReview() {
  if (!shown || keyOf(shown.route) !== keyOf(current())) clear();
  byId("back", HTMLAnchorElement).href = href({ view: "commands" });
}

/**
 * @param {Shown} of
 * @param {string} verb
 */
const chosenFor = ({ choices }, verb) => [...choices].filter(([file, choice]) => choice.checked && (verb === "discard" || file.skipped === "")).map(([file]) => file);

/** @param {"apply" | "discard" | "undo"} verb */
async function act(verb) {
  const acting = shown;
  if (acting?.state !== "fresh") return;
  acting.state = "busy";
  showBar();
  const files = chosenFor(acting, verb);
  const done = await settle(verb, acting.route.project, acting.review, files);
  if (shown !== acting) return;
  if (done && (verb === "undo" || files.length === acting.review.heldCount)) return go({ view: "commands" });
  if (done) return reopen();
  acting.state = "fresh";
  refresh();
}

/** @param {Shown} of */
function adviceOn(of) {
  const { part, readyCount, skippedCount, files } = of.review;
  if (of.state === "outdated") return "These changes, or your files, are no longer as shown.";
  if (part === "landed" && readyCount === 0) return "There is nothing here that can be undone.";
  if (!of.seen) return `Scroll to the end of the diff to ${part === "held" ? "apply" : "undo"} it.`;
  const here = part === "held" ? chosenFor(of, "apply") : files.filter((file) => file.state === "applied" && file.skipped === "");
  const partial = here.filter((file) => file.partial).length;
  const unchosen = [...of.choices].filter(([file, choice]) => file.partial && !choice.checked).length;
  return [
    part === "held" ? "Your computer may run what you apply." : "An undo can be undone.",
    partial > 0 && `${counted(partial, "change")} ${partial === 1 ? "is" : "are"} not shown in full.`,
    unchosen > 0 && "What is not shown in full is left out unless you choose it.",
    part === "landed" && readyCount > here.length && `It includes ${count(readyCount - here.length)} on other pages.`,
    part === "landed" && skippedCount > 0 && `It leaves ${count(skippedCount)} alone.`,
  ].filter(Boolean).join(" ");
}

function showBar() {
  if (!shown) return;
  const { route, review, state, seen, choices } = shown;
  const [held, outdated] = [review.part === "held", state === "outdated"];
  const [chosen, ready] = [chosenFor(shown, "discard"), chosenFor(shown, "apply")];
  /**
   * @param {HTMLButtonElement} which
   * @param {string} label
   * @param {FileDiff[]} files
   * @param {boolean} possible
   */
  const offer = (which, label, files, possible) => {
    patch(which, label);
    which.disabled = !possible || state !== "fresh";
    for (const [name, value] of Object.entries(effect(label, route.project, review.digest, files.map((file) => file.entry)))) which.setAttribute(name, value);
  };
  offer(discard, `Discard ${count(chosen.length)}`, chosen, chosen.length > 0);
  if (held) offer(proceed, `Apply ${counted(ready.length, "change")}`, ready, seen && ready.length > 0);
  else offer(proceed, `Undo ${counted(review.readyCount, "change")}${review.headMoved ? " anyway" : ""}`, [], seen && review.readyCount > 0);
  discard.hidden = byId("all", HTMLElement).hidden = !held || outdated;
  [proceed.hidden, again.hidden] = [outdated || (!held && review.readyCount === 0), !outdated];
  [all.checked, all.indeterminate] = [chosen.length === choices.size, chosen.length > 0 && chosen.length < choices.size];
  patch(byId("advice", HTMLElement), adviceOn(shown));
  bar.classList.toggle("outdated", outdated);
  bar.hidden = false;
}

/** @param {Review} review */
function headOf({ command, part, heldCount, landedCount, headMoved, undoes }) {
  /**
   * @param {string} which
   * @param {number} size
   */
  const tab = (which, size) => el("a", { href: href({ part: which }), "aria-current": which === part && "page" }, `${capital(which)} (${count(size)})`);
  const notices = [
    command.running && "The command is still running, and may change more.",
    part === "landed" && command.incomplete !== "" && `Not all of it can be undone: ${command.incomplete}.`,
    headMoved !== "" && `${headMoved}. An undo may mix files of the two commits.`,
  ];
  const meaning = part === "held" ? "These changes have not reached your folder." : undoes ? "Undoing this undo brings that command's changes back." : "The diff shows what the command did. Undo reverses it.";
  return [
    el(
      "div",
      { class: "review-head" },
      el("div", {}, el("h2", {}, el("bdi", { class: "line" }, visible(command.command))), el("p", { class: "muted" }, `${new Date(millis(command.time)).toLocaleString()} · ${meaning}`)),
      heldCount > 0 && landedCount > 0 && el("nav", { class: "segments", "aria-label": "Parts" }, tab("held", heldCount), tab("landed", landedCount)),
    ),
    ...notices.filter((notice) => notice !== false).map((notice) => el("p", { class: "notice" }, notice)),
  ];
}

/**
 * @param {Route} route
 * @param {Review} review
 */
function endOf(route, { command, part, heldCount, landedCount, files }) {
  const skip = Number(startOf(route));
  const [total, last] = [part === "held" ? heldCount : landedCount, skip + files.length];
  if (files.length === total) return ["End of the diff"];
  const whole = part === "held" ? ` The buttons take only this page, and \`fend changes discard ${command.id}\` takes all.` : "";
  return [
    el("span", {}, ...withCode(`Changes ${count(skip + 1)}–${count(last)} of ${count(total)}.${whole}`)),
    ...pageLinks(route, last < total ? String(last) : ""),
  ];
}

/**
 * @param {Route} route
 * @param {Review} review
 */
function open(route, review) {
  clear();
  /** @type {Shown["choices"]} */
  const choices = new Map();
  for (const file of review.part === "held" ? review.files : []) choices.set(file, el("input", { type: "checkbox", checked: !file.partial && "" }));
  content.append(...headOf(review), ...review.files.map((file) => cardOf(file, choices.get(file))));
  patch(end, ...endOf(route, review));
  end.hidden = false;
  shown = { route, review, choices, state: "fresh", seen: false };
  showBar();
  scrollTo(0, 0);
  scroller.scrollTop = 0;
  scroller.focus({ preventScroll: true });
  endWatcher.observe(end);
}

/** @param {AbortSignal} signal */
export async function loadReview(signal) {
  const [route, before] = [current(), shown];
  const query = { caller: { dir: route.project }, id: route.changes, part: before?.review.part ?? route.part, skip: startOf(route), noFiles: before !== undefined };
  try {
    /** @type {Review} */
    const review = await requestJSON("review", query, signal);
    if (shown !== before) return;
    if (before) {
      if (before.state !== "busy") before.state = review.digest === before.review.digest ? "fresh" : "outdated";
      showBar();
    } else if (review.files.length > 0) {
      open(route, review);
    } else if (route.pages || route.part) {
      amend(route.pages ? { pages: "" } : { part: "" }); // what was there has been applied or discarded
    }
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    clear();
    explain(absence, "These changes cannot be shown", visible([capital(error.notice.text), error.notice.hint].filter(Boolean).join(": ")));
  }
}
