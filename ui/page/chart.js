// Allowed and blocked calls over time. Blocked ones lie at the bottom, where few still show.

import { arrowKeys, byId, el, onButton, patch } from "./dom.js";
import { DAY, HOUR, MINUTE, beginsDay, count, day, millis, minute, nouns, period, second } from "./format.js";
import { go } from "./route.js";

/** @import {Sums} from "./types.js" */

const MAX_LABELS = 8;
const LABEL_STEPS = [1000, 10_000, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY];

const bars = byId("bars", HTMLElement);
const readout = byId("readout", HTMLElement);

onButton(bars, ({ value }) => go({ time: value }));
arrowKeys(bars, "ArrowLeft", "ArrowRight");
for (const type of ["pointerover", "focusin"]) {
  bars.addEventListener(type, ({ target }) => patch(readout, (target instanceof Element && target.closest("button")?.ariaLabel) || ""));
}
for (const type of ["pointerleave", "focusout"]) bars.addEventListener(type, () => patch(readout));

/**
 * Returns a round number that is at least n.
 * @param {number} n
 */
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return Math.max(4, Math.ceil(([1, 1.5, 2, 3, 4, 5, 6, 8].find((round) => round * unit >= n) ?? 10) * unit));
}

/**
 * Returns the time of the nth label, counted from the midnight before start.
 * Hours and days go by the clock, so they keep their place when it changes.
 * @param {number} start
 * @param {number} step
 * @param {number} n
 */
function labelTime(start, step, n) {
  const midnight = new Date(start).setHours(0, 0, 0, 0);
  return step <= HOUR ? midnight + n * step : new Date(start).setHours((n * step) / HOUR, 0, 0, 0);
}

/**
 * @param {number} start
 * @param {number} length
 */
function showAxis(start, length) {
  const step = LABEL_STEPS.find((step) => length / step <= MAX_LABELS) ?? Math.ceil(length / MAX_LABELS / DAY) * DAY;
  const first = Math.floor((start - labelTime(start, step, 0)) / step);
  const times = Array.from({ length: MAX_LABELS + 3 }, (_, i) => labelTime(start, step, first + i));
  const labels = times
    .filter((at) => at >= start && at < start + length * 0.96)
    .map((at) => {
      const label = el("span", {}, (beginsDay(at) ? day : step < MINUTE ? second : minute)(at));
      label.style.left = `${(100 * (at - start)) / length}%`;
      return label;
    });
  byId("axis", HTMLElement).replaceChildren(...labels);
}

/** @param {Sums} sums */
export function showChart(sums) {
  const counts = sums.bars.map((bar) => ({ allowed: Number(bar.allowed), blocked: Number(bar.blocked), since: millis(bar.since), until: millis(bar.until) }));
  const [start, end] = [counts[0]?.since ?? 0, counts.at(-1)?.until ?? 0];
  const most = Math.max(...counts.map((bar) => bar.allowed + bar.blocked));
  const peak = ceiling(most);

  while (bars.children.length > counts.length) bars.lastElementChild?.remove();
  while (bars.children.length < counts.length) {
    bars.append(el("button", { type: "button" }, el("span", { class: "allowed" }), el("span", { class: "blocked" })));
  }
  bars.querySelectorAll("button").forEach((bar, i) => {
    const { allowed = 0, blocked = 0, since = 0, until = 0 } = counts[i] ?? {};
    bar.value = `${since}-${until}`;
    bar.style.flexGrow = String((until - since) / 1000);
    bar.tabIndex = i === counts.length - 1 ? 0 : -1;
    bar.ariaLabel = `${period(since, until)}: ${count(allowed)} allowed, ${count(blocked)} blocked`;
    bar.querySelectorAll("span").forEach((part) => {
      const n = part.className === "allowed" ? allowed : blocked;
      part.style.height = n ? `max(2px, ${(100 * n) / peak}%)` : "0";
    });
  });
  patch(byId("peak", HTMLElement), most > 0 && count(peak));
  showAxis(start, end - start);

  /**
   * @param {number} n
   * @param {string} label
   * @param {string} [kind]
   */
  const total = (n, label, kind) => el("span", { class: kind }, el("b", {}, count(n)), ` ${label}`);
  patch(
    byId("totals", HTMLElement),
    total(counts.reduce((sum, bar) => sum + bar.allowed, 0), "allowed", "verdict allowed"),
    total(counts.reduce((sum, bar) => sum + bar.blocked, 0), "blocked", "verdict blocked"),
    total(sums.hosts, nouns(sums.hosts, "host")),
    sums.newHosts > 0 && total(sums.newHosts, "new"),
  );
}
