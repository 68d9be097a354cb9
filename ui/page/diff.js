// One file's change. The helper has made its text safe, and it stays text here.

import { el } from "./dom.js";
import { capital } from "./format.js";

/** @import {FileDiff} from "./changetypes.js" */

const KINDS = new Map([["+", "added"], ["-", "removed"], [" ", "same"]]);
/** How the helper writes what cannot be seen. */
const ESCAPE = /(\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}|\\[abfrv]|«\d+ (?:blanks|times [^»]+)»)/;

/**
 * @param {string} text
 * @param {boolean} escaped
 */
const marked = (text, escaped) => (escaped ? text.split(ESCAPE).map((part, i) => (i % 2 ? el("mark", {}, part) : part)) : [text]);

/** @param {FileDiff} file */
function linesOf({ hunks, escaped }) {
  let [old, now, last] = [0, 0, " "];
  /** @param {number} n */
  const pass = (n) => {
    if (last !== "+") old += n;
    if (last !== "-") now += n;
  };
  return hunks.split("\n").filter(Boolean).map((line) => {
    const [sign, text] = [line.charAt(0), line.slice(1)];
    const kind = KINDS.get(sign);
    if (!kind) {
      const position = /^@@ -(\d+),\d+ \+(\d+)/.exec(line);
      if (position) [old, now] = [Number(position[1]), Number(position[2])];
      pass(Number(/^\\ and (\d+) more blank lines/.exec(line)?.[1] ?? 0));
      return el("div", { class: "aside" }, sign === "@" ? line : text.trim());
    }
    const numbers = el("span", { class: "numbers", "aria-hidden": "true", "data-old": sign !== "+" && String(old), "data-new": sign !== "-" && String(now) });
    last = sign;
    pass(1);
    return el("div", { class: kind }, numbers, el("span", { class: "sign" }, sign), el("span", { class: "text" }, ...marked(text, escaped)));
  });
}

/**
 * @param {FileDiff} file
 * @param {HTMLInputElement} [choice] the box by which it is chosen
 */
export function cardOf(file, choice) {
  const plainlyNew = /^(new|deleted) (file|folder), mode (644|755|664|775)$/;
  const remarks = file.remarks.filter((remark) => !plainlyNew.test(remark)).map((remark) => capital(remark));
  const cautions = [
    file.skipped !== "" && `${file.state === "held" ? "It cannot be applied" : "Undo leaves it alone"}: ${file.skipped}`,
    ...(file.partial || file.special ? remarks : []),
    file.escaped && "It has invisible characters, or ones that reorder text. The diff writes them as escapes",
  ].filter((caution) => caution !== false);
  const notes = [file.reason !== "" && (file.state === "held" ? `Held: ${file.reason}` : capital(file.reason)), ...(file.partial || file.special ? [] : remarks)];
  const lines = linesOf(file);
  return el(
    "section",
    { class: "file", "aria-label": file.path },
    el(
      choice ? "label" : "div",
      { class: "file-head" },
      choice,
      el("span", { class: "path" }, file.path + (file.folder ? "/" : "")),
      file.partial && el("span", { class: "badge held" }, "Not shown in full"),
      ["undone", "discarded"].includes(file.state) && el("span", { class: "badge" }, capital(file.state)),
      el("span", { class: `change ${file.change}` }, capital(file.change)),
    ),
    ...notes.map((note) => note !== false && el("p", { class: "note muted" }, note)),
    ...cautions.map((caution) => el("p", { class: "note caution" }, caution)),
    lines.length > 0 && el("div", { class: "diff" }, ...lines),
    lines.length > 0 && file.partial && el("p", { class: "note caution" }, "This is not the whole change"),
  );
}
