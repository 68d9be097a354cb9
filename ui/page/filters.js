// The controls that narrow the log.

import { byId, el, onButton, patch } from "./dom.js";
import { period } from "./format.js";
import { NO_FILTERS, RANGES, amend, current, go, isFiltered, times } from "./route.js";

const TYPING_PAUSE = 150;

const verdicts = byId("verdicts", HTMLElement);
const host = byId("host", HTMLInputElement);
const pkg = byId("package", HTMLInputElement);
const time = byId("time", HTMLSelectElement);
const clear = byId("clear", HTMLButtonElement);

let typing = 0;
/** The address that typing has led to. All that is typed in one go is one step for Back. */
let typedTo = "";
for (const input of [host, pkg]) {
  input.addEventListener("focus", () => (typedTo = ""));
  input.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      typing = 0;
      (location.hash === typedTo ? amend : go)({ host: host.value, package: pkg.value });
      typedTo = location.hash;
    }, TYPING_PAUSE);
  });
}
onButton(verdicts, ({ value }) => go({ verdict: value }));
time.addEventListener("change", () => go({ time: time.value }));
clear.addEventListener("click", () => {
  go(NO_FILTERS);
  host.focus(); // the button is about to go
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement) && !event.metaKey && !event.ctrlKey) {
    event.preventDefault();
    host.focus();
    host.select();
  }
});

export function showFilters() {
  const route = current();
  for (const choice of verdicts.querySelectorAll("button")) choice.ariaPressed = String(choice.value === route.verdict);
  if (!typing) [host.value, pkg.value] = [route.host, route.package];
  const { since, until } = times(route);
  patch(
    time,
    ...[...RANGES].map(([value, { label }]) => el("option", { value }, label)),
    !RANGES.has(route.time) && el("option", { value: route.time }, period(since, until)),
  );
  time.value = route.time;
  clear.disabled = !isFiltered(route);
}
