// A page of rows that stays up to date, and holds still while the user is on it.

import { arrowKeys, byId, el, onButton, patch } from "./dom.js";
import { current, go } from "./route.js";

/** @typedef {{label: string, kind: string, order?: string}} Column kind is its classes */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {HTMLElement[]} cells
 * @property {(action: string) => void} act takes a button's data-action, or "open"
 */

/** How long a pointer that rests outside the column of buttons holds the rows. */
const POINTER_REST = 3000;

const table = byId("table", HTMLTableElement);
const body = byId("rows", HTMLTableSectionElement);
const columns = byId("columns", HTMLElement);
const scroller = byId("scroller", HTMLElement);

/** @type {Map<string, {row: Row, tr: HTMLTableRowElement}>} */
let shown = new Map();
/** The row whose buttons Tab stops at. */
let active = "";
/** The pointer has moved over the rows of late. */
let pointing = false;

/** @param {EventTarget | null} target */
const rowOf = (target) => shown.get((target instanceof Element && target.closest("tr")?.dataset.id) || "");

function placeTabStops() {
  if (!shown.has(active)) active = shown.keys().next().value ?? "";
  for (const [id, { tr }] of shown) {
    for (const stop of [tr, ...tr.querySelectorAll("button")]) stop.tabIndex = id === active ? 0 : -1;
  }
}

body.addEventListener("click", ({ target, detail }) => {
  if (detail > 1) return; // the first half of a double click may have brought other rows
  const clicked = target instanceof Element ? target.closest("button") : null;
  if (clicked ? !clicked.ariaDisabled : getSelection()?.isCollapsed !== false) rowOf(target)?.row.act(clicked?.dataset.action ?? "open");
});
body.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target instanceof HTMLTableRowElement) {
    event.preventDefault();
    rowOf(event.target)?.row.act("open");
  }
  if (event.key === "Escape") scroller.focus();
});
body.addEventListener("focusin", ({ target }) => {
  active = rowOf(target)?.row.id ?? "";
  placeTabStops();
});
scroller.tabIndex = -1;
arrowKeys(body, "ArrowUp", "ArrowDown");
document.addEventListener("keydown", (event) => {
  const nowhere = event.target === document.body || event.target === scroller || (event.target instanceof HTMLInputElement && event.target.type === "search");
  if (event.key === "ArrowDown" && nowhere) {
    event.preventDefault();
    body.rows[0]?.focus();
  }
});
onButton(columns, ({ value }) => go({ order: value }));

/** Reports whether a row that moved now could be taken for another. */
export function isHeld() {
  const aimed = body.querySelector(":focus-visible, .actions:hover") !== null;
  // In a narrow window it is the whole page that scrolls.
  const scrolled = scroller.scrollTop > 0 || scroller.getBoundingClientRect().top <= -1;
  return shown.size > 0 && (pointing || aimed || scrolled);
}

/** @param {() => void} listener is called when isHeld may have changed */
export function onHold(listener) {
  let resting = 0;
  /** @param {boolean} now */
  const point = (now) => {
    clearTimeout(resting);
    if (now) resting = setTimeout(() => point(false), POINTER_REST);
    pointing = now;
    listener();
  };
  for (const type of ["pointermove", "pointerdown"]) body.addEventListener(type, () => point(true));
  // A finger leaves after each tap, and may be back for another.
  body.addEventListener("pointerleave", ({ pointerType }) => point(pointerType === "touch"));
  for (const type of ["focusin", "focusout", "scroll"]) addEventListener(type, () => setTimeout(listener), true);
}

export const firstId = () => shown.keys().next().value ?? "";

/** @param {boolean} busy */
export function setBusy(busy) {
  table.ariaBusy = String(busy);
}

/**
 * Shows other rows altogether.
 * @param {string} label
 * @param {Column[]} heads
 * @param {Row[]} rows
 */
export function replace(label, heads, rows) {
  const { order, project } = current();
  table.ariaLabel = label;
  table.classList.toggle("all-projects", !project);
  patch(
    columns,
    ...heads.map((head) => {
      const sort = head.order === order && (order === "name" ? "ascending" : "descending");
      const text = head.kind === "actions" ? el("span", { class: "unseen" }, head.label) : head.label;
      return el("th", { scope: "col", class: head.kind, "aria-sort": sort }, head.order ? el("button", { type: "button", value: head.order }, text) : text);
    }),
  );
  const focused = body.contains(document.activeElement);
  body.replaceChildren();
  shown = new Map();
  scroller.scrollTop = 0;
  if (scroller.getBoundingClientRect().top <= -1) scroller.scrollIntoView();
  update(rows);
  if (focused) body.rows[0]?.focus();
}

/**
 * Brings the rows up to date, and their order too.
 * @param {Row[]} rows
 */
export function update(rows) {
  const before = shown;
  shown = new Map();
  for (const row of rows) {
    const tr = before.get(row.id)?.tr ?? el("tr", { "data-id": row.id, class: before.size > 0 && "arrived" });
    shown.set(row.id, { row, tr });
    patch(tr, ...row.cells);
  }
  for (const [id, { tr }] of before) if (!shown.has(id)) tr.remove();
  [...shown.values()].forEach(({ tr }, i) => body.rows[i] === tr || body.insertBefore(tr, body.rows[i] ?? null));
  table.hidden = rows.length === 0;
  placeTabStops();
}

/**
 * Brings the rows that are shown up to date where they are, and returns how many others there are.
 * @param {Row[]} rows
 */
export function updateInPlace(rows) {
  let others = 0;
  for (const row of rows) {
    const place = shown.get(row.id);
    if (place) patch(place.tr, ...(place.row = row).cells);
    else others++;
  }
  placeTabStops();
  return others;
}
