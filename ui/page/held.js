// Says, in every view, that changes are held.

import { byId, el, patch } from "./dom.js";
import { projectAt, roots } from "./projects.js";
import { current, href } from "./route.js";

const flag = byId("held", HTMLAnchorElement);

export function showHeld() {
  const { project: chosen, changes } = current();
  const held = (chosen ? [chosen] : roots()).flatMap((project) => (projectAt(project)?.held ?? []).map(({ changes: { id } }) => ({ project, id })));
  const [first] = held;
  flag.hidden = held.every(({ id }) => id === changes);
  flag.href = href(first && held.length === 1 ? { view: "commands", project: first.project, changes: first.id } : { view: "commands", only: "held" });
  patch(flag, held.some(({ id }) => id === changes) ? "More is held" : "Changes are held", el("b", {}, "Review"));
}
