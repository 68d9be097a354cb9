// Guards against clickjacking: a press counts only on a button that the user has had time to see.
//
// A sandbox decides when the page gets new rows, notices and diffs, so it could time
// one to put its own button under a click that was meant for another. A press is
// therefore dropped, with a word of why, before any other listener hears of it:
//  - for a moment after the button came, changed its meaning, or its tab came forward;
//  - by pointer or touch, also for a moment after it moved or was uncovered;
//  - by a mouse that the button came under, until the mouse has moved;
//  - if it is the second half of a double click, or a key that is held down.
// A button that changes its meaning also loses the keyboard's focus.
//
// To use it, make a <button> and listen for "click": every button is covered.
//  - Its meaning is its value and its text. If it acts on more than these say, name
//    all of that: el("button", { ...effect("apply", project, digest) }, "Apply").
//    Send the helper what was shown, and never look it up anew after the press.
//  - Put data-harmless on a button that changes nothing outside the page, or on an
//    element around such buttons. They take every press.

import { el } from "./dom.js";

/** How long a button must have stood still, in milliseconds. */
const SETTLE = 600;
/** A hand that rests on a mouse moves it by fewer pixels. */
const JITTER = 6;
const HINT_FOR = 4000;
const COVERED = "button:not([data-harmless], [data-harmless] *, [aria-disabled])";

/** @typedef {{x: number, y: number}} Point */

/**
 * @typedef {object} ButtonState
 * @property {string} meaning
 * @property {string} place
 * @property {number} meantSince
 * @property {number} placedSince
 * @property {Point} [restingAt] where the mouse was when the button came under it
 */

/** @type {Map<Element, ButtonState>} */
let buttonStates = new Map();
/** @type {Point | undefined} */
let mouse;
/** When the last press of a pointer or a key began. */
let pressedAt = 0;

const hint = el("p", { id: "hint", role: "status", popover: "manual" });
let hintTimer = 0;

/**
 * Returns the attribute that says what a button acts on.
 * @param {...unknown} parts
 */
export const effect = (...parts) => ({ "data-effect": JSON.stringify(parts) });

/**
 * Says where a button is, and which parts of it nothing covers.
 * @param {Element} button
 */
function placeOf(button) {
  const { left, right, top, bottom } = button.getBoundingClientRect();
  const inset = 3; // within round corners
  const reached = [left + inset, (left + right) / 2, right - inset].flatMap((x) =>
    [top + inset, bottom - inset].map((y) => button.contains(document.elementFromPoint(x, y))),
  );
  return [left, right, top, bottom].map(Math.round).join() + reached.join();
}

/** @param {Element} button */
const mouseOn = (button) => (mouse && button.contains(document.elementFromPoint(mouse.x, mouse.y)) ? mouse : undefined);

/** Notes which buttons have come, moved or changed since the last look. */
function look() {
  const [before, now] = [buttonStates, performance.now()];
  buttonStates = new Map();
  for (const button of document.querySelectorAll(COVERED)) {
    if (!(button instanceof HTMLButtonElement) || button.disabled || button.getClientRects().length === 0) continue;
    const [meaning, place] = [button.dataset.effect ?? `${button.value} ${button.textContent}`, placeOf(button)];
    const old = before.get(button);
    const meant = old?.meaning === meaning;
    if (old && !meant) button.blur();
    const arrived = () => ({ meaning, place, meantSince: meant ? old.meantSince : now, placedSince: now, restingAt: mouseOn(button) });
    buttonStates.set(button, meant && old.place === place ? old : arrived());
  }
}

/** @param {Iterable<ButtonState | undefined>} some are counted as having just come */
function restart(some) {
  for (const seen of some) if (seen) seen.meantSince = seen.placedSince = performance.now();
}

/**
 * Says why a press would be dropped, or returns "".
 * @param {Element} button
 * @param {boolean} byPointer
 * @param {number} at when the press began
 */
export function objection(button, byPointer, at = performance.now()) {
  if (!button.matches(COVERED)) return "";
  look();
  const seen = buttonStates.get(button);
  if (byPointer && seen?.restingAt) return "This button came under the pointer. Check it, move the pointer, and click again.";
  if (!seen || at - (byPointer ? seen.placedSince : seen.meantSince) < SETTLE) return "This button has only just come. Check it, and press again.";
  return "";
}

/**
 * @param {Element} button
 * @param {string} text
 */
function showHint(button, text) {
  const { top, right } = button.getBoundingClientRect();
  (button.closest("dialog") ?? document.body).append(hint); // all else is inert then
  hint.textContent = text;
  hint.showPopover();
  hint.style.left = `${Math.max(8, right - hint.offsetWidth)}px`;
  hint.style.top = `${Math.max(8, top - hint.offsetHeight - 6)}px`;
  clearTimeout(hintTimer);
  hintTimer = setTimeout(() => hint.remove(), HINT_FOR);
}

/** @param {Event} event */
const buttonOf = ({ target }) => (target instanceof Element ? target.closest(COVERED) : null);

/** @param {MouseEvent} event */
function onClick(event) {
  const button = buttonOf(event);
  if (!button) return;
  const byPointer = event.detail > 0;
  const again = event.detail > 1;
  const why = again ? "" : objection(button, byPointer, byPointer ? pressedAt : event.timeStamp);
  if (again || why) {
    event.preventDefault();
    event.stopImmediatePropagation();
    if (why) showHint(button, why);
  } else {
    hint.remove();
    restart([buttonStates.get(button)]); // so that a stutter counts once
  }
}

/** @param {PointerEvent} event */
function onPointer(event) {
  if (event.type === "pointerdown") pressedAt = event.timeStamp;
  const known = mouse !== undefined;
  mouse = event.pointerType === "touch" ? undefined : { x: event.clientX, y: event.clientY };
  for (const [button, seen] of buttonStates) {
    const { restingAt } = seen;
    // A page that opens under the mouse hears only now where that is.
    if (!known) seen.restingAt = mouseOn(button);
    else if (restingAt && (!mouse || Math.hypot(mouse.x - restingAt.x, mouse.y - restingAt.y) > JITTER)) seen.restingAt = undefined;
  }
}

addEventListener("click", onClick, true);
for (const type of /** @type {const} */ (["pointerover", "pointermove", "pointerdown"])) addEventListener(type, onPointer, true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), true);

// A change that none of these events reports is noticed at the press, and that press is dropped.
new MutationObserver(look).observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
for (const type of ["scroll", "resize", "load", "toggle", "animationend"]) addEventListener(type, look, true);
for (const type of ["focus", "visibilitychange", "hashchange"]) addEventListener(type, () => restart(buttonStates.values()));
