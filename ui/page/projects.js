// The projects: those that the helper knows, and those that only its log does.

import { byId, el, patch } from "./dom.js";
import { capital, shortName, visible } from "./format.js";
import { current, href } from "./route.js";

/** @import {Project} from "./types.js" */

const list = byId("projects", HTMLElement);

/** @type {Map<string, Project>} */
let known = new Map();
/** @type {string[]} */
let logged = [];
/** @type {Set<string>} */
let gone = new Set();

export const roots = () => [...new Set([...known.keys(), ...logged, current().project])].filter(Boolean);

/** @param {string} root */
export const isGone = (root) => gone.has(root);

/** @param {string} root gives nothing for a project that can no longer be changed */
export const projectAt = (root) => (isGone(root) ? undefined : known.get(root));

/** @param {string} root */
export const nameOf = (root) => shortName(root, [...known.keys(), ...logged]);

/** @param {Project[]} projects */
export function setKnown(projects) {
  known = new Map(projects.map((project) => [project.sandbox.project, project]));
}

/**
 * @param {string[]} projects
 * @param {string[]} missing those whose folder is gone
 */
export function setLogged(projects, missing) {
  [logged, gone] = [projects, new Set(missing)];
}

/**
 * Reports whether that is news.
 * @param {string} root
 */
export function markGone(root) {
  const news = !isGone(root);
  gone.add(root);
  return news;
}

export function showProjects() {
  const chosen = current().project;
  /**
   * @param {string} root
   * @param {...(Node | false)} content
   */
  const item = (root, ...content) =>
    el("li", {}, el("a", { href: href({ project: root }), title: visible(root), "aria-current": root === chosen && "page" }, ...content));
  const named = roots().map((root) => ({ root, name: nameOf(root) }));
  named.sort((a, b) => Number(known.has(b.root)) - Number(known.has(a.root)) || a.name.localeCompare(b.name));
  patch(
    list,
    item("", el("span", { class: "name" }, "All projects")),
    ...named.map(({ root, name }) => {
      const { state = "stopped", network = "" } = known.get(root)?.sandbox ?? {};
      return item(
        root,
        el("span", { class: `state ${state}`, role: "img", "aria-label": state, title: capital(state) }),
        el("bdi", { class: "name" }, name),
        projectAt(root)?.held.length
          ? el("span", { class: "badge held", title: "Changes are held" }, "Held")
          : el("span", { class: "muted" }, isGone(root) ? "Gone" : capital(network)),
      );
    }),
  );
}
