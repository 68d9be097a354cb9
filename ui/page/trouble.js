// Says that a part of the page could not be loaded, until it can.

import { button, byId } from "./dom.js";
import { noticeFor, noticeOf } from "./toasts.js";

const banner = byId("trouble", HTMLElement);

/** @type {Map<unknown, {error: unknown, retry: () => void}>} */
const failed = new Map();

function show() {
  const [first] = failed.values();
  banner.hidden = !first;
  if (!first) return;
  const notice = noticeOf(noticeFor(first.error));
  if (banner.firstChild?.isEqualNode(notice)) return;
  banner.replaceChildren(notice, button("Try again", () => failed.forEach(({ retry }) => retry())));
}

/**
 * @param {unknown} part
 * @param {unknown} error
 * @param {() => void} retry
 */
export function setFailed(part, error, retry) {
  failed.set(part, { error, retry });
  show();
}

/** @param {unknown} [part] all, if none is given */
export function clearFailed(part) {
  if (part) failed.delete(part);
  else failed.clear();
  show();
}
