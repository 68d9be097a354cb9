// Shows the result of the user's last action.

import { Failure } from "./connection.js";
import { button, byId, el, withCode } from "./dom.js";
import { visible } from "./format.js";

/** @import {Notice} from "./types.js" */

const SHOWN_FOR = 8000;

const toasts = byId("toasts", HTMLElement);

/**
 * @param {Notice} notice
 * @param {Record<string, string>} attributes
 */
export function noticeOf({ text, hint }, attributes = {}) {
  return el("div", attributes, el("p", {}, visible(text)), hint !== "" && el("p", { class: "muted" }, ...withCode(visible(hint))));
}

/** The toast about the user's last act, and the one about the log. */
const shown = { act: el("div", {}), log: el("div", {}) };

/**
 * The Undo that Tab goes to, as long as the user has done nothing else.
 * @type {HTMLElement | undefined}
 */
let offered;
/**
 * Where the focus came from, and returns to.
 * @type {Element | null}
 */
let origin = null;

function giveFocusBack() {
  if (origin instanceof HTMLElement && toasts.contains(document.activeElement)) origin.focus();
  origin = null;
}

addEventListener("pointerdown", () => (offered = undefined));
addEventListener("keydown", (event) => {
  if (event.key === "Tab" && !event.shiftKey && offered?.isConnected) {
    event.preventDefault();
    origin = document.activeElement;
    offered.focus();
  } else if (origin && toasts.contains(document.activeElement) && (event.key === "Tab" || event.key === "Escape")) {
    event.preventDefault();
    giveFocusBack();
  }
  offered = undefined;
});

/**
 * @param {keyof shown} kind
 * @param {HTMLDivElement} toast
 */
function put(kind, toast) {
  giveFocusBack();
  shown[kind].remove();
  shown[kind] = toast;
  toasts[kind === "act" ? "append" : "prepend"](toast);
}

/**
 * A toast with warnings or with Undo stays until it is closed or replaced.
 * @param {string} text
 * @param {Notice[]} warnings
 * @param {HTMLElement} [undo]
 */
function toastOf(text, warnings, undo) {
  const close = () => toast.remove();
  const toast = el(
    "div",
    { class: warnings.length > 0 ? "toast warning" : "toast" },
    el("div", {}, text !== "" && el("p", {}, text), ...warnings.map((warning) => noticeOf(warning))),
    undo,
    button("×", close, { class: "link close", "data-harmless": "", "aria-label": "Dismiss" }),
  );
  const expire = () => (toast.matches(":hover, :focus-within") ? setTimeout(expire, SHOWN_FOR) : close());
  if (warnings.length === 0 && !undo) setTimeout(expire, SHOWN_FOR);
  return toast;
}

/**
 * Replaces the toast about the last act.
 * @param {string} text
 * @param {Notice[]} warnings
 * @param {() => void} [undo]
 */
export function tell(text, warnings, undo) {
  offered = undo && button("Undo", undo, { class: "link" });
  put("act", toastOf(text, warnings, offered));
}

/** @param {Notice[]} notices of the log. A sandbox can cause them, so they leave Undo where it is. */
export function announce(notices) {
  put("log", toastOf("", notices));
}

export function tellBusy() {
  put("act", el("div", { class: "toast muted" }, "Saving…"));
}

/** @param {unknown} error */
export const noticeFor = (error) =>
  error instanceof Failure ? error.notice : { text: "The helper did not answer.", hint: "Try again, or run `fend ui` for a new page." };

/** @param {unknown} error */
export function tellFailure(error) {
  tell("", [noticeFor(error)]);
}
