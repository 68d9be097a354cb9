// The view of one project's rules.

import { Failure } from "./connection.js";
import { byId, el, explain, onButton, patch } from "./dom.js";
import { capital, visible } from "./format.js";
import { addRules, change, policyOf } from "./policy.js";
import { projectAt } from "./projects.js";
import { current } from "./route.js";
import { effect } from "./steady.js";
import { noticeOf } from "./toasts.js";

/** @import {Policy, Rule} from "./types.js" */

/** The source of the rules that are kept on the host, and so can be removed here. */
const SETTINGS = "fend net";

const editor = byId("policy", HTMLElement);
const absence = byId("no-policy", HTMLElement);
const lists = byId("rule-lists", HTMLElement);
const input = byId("rule", HTMLInputElement);

byId("new-rule", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  const [verb, { project }, rules] = [event.submitter?.getAttribute("value"), current(), [input.value.trim()]];
  const added =
    verb === "read"
      ? change(project, { allowRead: rules }, `Added a read-only rule for ${rules[0]}`)
      : addRules(project, verb === "deny" ? "deny" : "allow", { allow: rules, deny: rules });
  if (await added) input.value = "";
  input.focus();
});

onButton(lists, ({ value }) => {
  change(current().project, { remove: [value] }, `Removed the rule for ${value}`);
  input.focus(); // the button is about to stand for another rule
});

/**
 * @param {string} title
 * @param {string} verdict
 * @param {string} meaning
 * @param {Rule[]} rules
 */
function section(title, verdict, meaning, rules) {
  const items = rules.map(({ rule, source }) =>
    el(
      "li",
      {},
      el("span", { class: `verdict ${verdict}` }, rule),
      source === SETTINGS
        ? el("button", { type: "button", class: "link", value: rule, ...effect(current().project, rule), "aria-label": `Remove ${rule}` }, "Remove")
        : el("span", { class: "muted" }, source),
    ),
  );
  return el("section", {}, el("h2", {}, title), el("p", { class: "muted" }, meaning), el("ul", {}, ...items, items.length === 0 && el("li", { class: "muted" }, "None")));
}

/**
 * Lists built-in rules by their reasons, folded until the user opens them.
 * @param {string} id
 * @param {string} title
 * @param {string} verdict
 * @param {Rule[]} rules
 */
function folded(id, title, verdict, rules) {
  const items = [...new Set(rules.map(({ reason }) => reason))].map((reason) =>
    el(
      "li",
      {},
      el("p", { class: "muted" }, reason),
      ...rules.filter((rule) => rule.reason === reason).map(({ rule }) => el("p", { class: `verdict ${verdict}` }, rule)),
    ),
  );
  const open = document.getElementById(id)?.hasAttribute("open") && "";
  return el("details", { id, open }, el("summary", {}, `${title} (${rules.length})`), el("ul", {}, ...items));
}

/** @param {Policy} policy */
function builtIn({ builtinRead, builtinDeny }) {
  const inForce = builtinRead.length + builtinDeny.length > 0;
  return el(
    "section",
    {},
    el("h2", {}, "Built in"),
    el("p", { class: "muted" }, inForce ? "These apply in mode Ask, and your own rules win over them." : "None are in force. They apply in mode Ask alone, unless your settings turn them off."),
    inForce && folded("builtin-read", "Read-only", "allowed", builtinRead),
    inForce && folded("builtin-deny", "Blocked without a question", "blocked", builtinDeny),
  );
}

/**
 * @param {string} title
 * @param {string} advice
 */
function withhold(title, advice) {
  editor.hidden = true;
  explain(absence, title, advice);
}

/** @param {AbortSignal} signal */
export async function loadRules(signal) {
  const { project } = current();
  if (!project) return withhold("Choose a project", "Each project has its own mode and rules.");
  if (!projectAt(project)) {
    return withhold("This folder has no rules", "It was moved or cleaned, or it is no project. Its calls stay in the log.");
  }
  try {
    const policy = await policyOf(project, signal);
    const registries = policy.registries.map((rule) => ({ rule, source: "your registry" }));
    patch(
      lists,
      ...policy.notices.map((notice) => noticeOf(notice, { class: "notice" })),
      section("Allowed", "allowed", "These connect in every mode but Off.", [...registries, ...policy.allow]),
      section("Read-only", "allowed", "Commands may download from these, and send them nothing.", policy.allowRead),
      section("Denied", "blocked", "These are blocked in every mode, whatever allows them.", policy.deny),
      builtIn(policy),
      el("p", { class: "muted" }, `Any other public host is up to the mode: ${capital(policy.install)} for installs, ${capital(policy.mode)} for other commands.`),
    );
    [editor.hidden, absence.hidden] = [false, true];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    withhold("The project's settings cannot be read", visible([error.notice.text, error.notice.hint].filter(Boolean).join(": ")));
  }
}
