// Tells what came of the user's last act.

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

/**
 * Replaces the last toast. One with warnings stays until it is closed.
 * @param {string} text
 * @param {Notice[]} warnings
 * @param {() => void} [undo]
 */
export function tell(text, warnings, undo) {
  const close = () => toast.remove();
  const toast = el(
    "div",
    { class: warnings.length > 0 ? "toast warning" : "toast" },
    el("div", {}, text !== "" && el("p", {}, text), ...warnings.map((warning) => noticeOf(warning))),
    undo && button("Undo", undo, { class: "link" }),
    button("×", close, { class: "link close", "data-harmless": "", "aria-label": "Dismiss" }),
  );
  toasts.replaceChildren(toast);
  const expire = () => (toast.matches(":hover, :focus-within") ? setTimeout(expire, SHOWN_FOR) : close());
  if (warnings.length === 0) setTimeout(expire, SHOWN_FOR);
}

export function tellBusy() {
  toasts.replaceChildren(el("div", { class: "toast muted" }, "Saving…"));
}

/** @param {unknown} error */
export function tellFailure(error) {
  tell("", [error instanceof Failure ? error.notice : { text: "The helper did not answer.", hint: "Try again, or run `fend ui` for a new page." }]);
}
