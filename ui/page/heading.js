// The project's name and mode, the tabs, and the exports.

import { request } from "./connection.js";
import { byId, el, onButton, patch } from "./dom.js";
import { capital, nouns, visible } from "./format.js";
import { change } from "./policy.js";
import { isGone, nameOf, projectAt, roots } from "./projects.js";
import { current, filterOf, href, isReview } from "./route.js";
import { tellFailure } from "./toasts.js";

const MODES = new Map([
  ["allow", "Public hosts connect; only blocked calls are logged"],
  ["log", "Public hosts connect, and every call is logged"],
  ["ask", "A host with no rule waits for your answer"],
  ["deny", "A host with no rule is blocked"],
  ["off", "Every host is blocked, the registry too"],
]);

/**
 * The element of each view that is not one of the log's.
 * @type {Record<string, string>}
 */
const PLACES = { commands: "commands", stopped: "commands", rules: "rules" };

/** A browser needs the file until the user has said where to save it. */
const KEEP_FILE_FOR = 5 * 60_000;

const modes = byId("modes", HTMLElement);
const exportButtons = byId("exports", HTMLElement);

onButton(modes, ({ value }) => change(current().project, { mode: value }, `The mode is ${capital(value)}`));

onButton(exportButtons, async (clicked) => {
  if (clicked.ariaBusy) return;
  const { value: format, textContent: label } = clicked;
  [clicked.ariaBusy, clicked.textContent] = ["true", "Exporting…"];
  try {
    const response = await request(`export?format=${format}`, { filter: filterOf(current()) });
    const file = URL.createObjectURL(await response.blob());
    el("a", { href: file, download: `fend-log.${format === "json" ? "jsonl" : format}` }).click();
    setTimeout(() => URL.revokeObjectURL(file), KEEP_FILE_FOR);
  } catch (error) {
    tellFailure(error);
  }
  [clicked.ariaBusy, clicked.textContent] = [null, label];
});

function describeAll() {
  const all = roots();
  const running = all.filter((root) => projectAt(root)?.sandbox.state === "running").length;
  return all.length === 0 ? "No project has used fend yet" : `${all.length} ${nouns(all.length, "project")}, ${running || "none"} running`;
}

export function showHeading() {
  const { project: root, view } = current();
  const title = root ? nameOf(root) : "All projects";
  document.title = `${title} – fend`;
  patch(byId("title", HTMLElement), title);
  patch(byId("subtitle", HTMLElement), isGone(root) && el("b", {}, "This folder is gone: "), root ? visible(root) : describeAll());

  const project = projectAt(root);
  const mode = project?.sandbox.network ?? "";
  byId("mode", HTMLElement).hidden = !project;
  patch(modes, ...[...MODES].map(([value, title]) => el("button", { type: "button", value, title, "aria-pressed": String(value === mode) }, capital(value))));
  patch(byId("mode-meaning", HTMLElement), MODES.get(mode) ?? "Its settings cannot be read: see Rules");

  for (const tab of byId("views", HTMLElement).querySelectorAll("a")) {
    tab.href = href({ view: tab.dataset.view });
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }
  const shown = isReview(current()) ? "review" : (PLACES[view] ?? "log");
  for (const id of ["log", "commands", "review", "rules"]) byId(id, HTMLElement).hidden = id !== shown;
  exportButtons.hidden = shown !== "log";
}
