// Changes a project's policy, and tells the result.

import { requestJSON } from "./connection.js";
import { nameOf } from "./projects.js";
import { tell, tellBusy, tellFailure } from "./toasts.js";

/** @import {Policy, PolicyEdit, Standing} from "./types.js" */

/**
 * The last change. Repeating it changes nothing, so Undo must still reverse the first time.
 * @type {{asked?: string, undo?: PolicyEdit}}
 */
let last = {};

/**
 * @param {string} project
 * @param {AbortSignal} [signal]
 * @returns {Promise<Policy>}
 */
export async function policyOf(project, signal) {
  return requestJSON("policy", { caller: { dir: project } }, signal);
}

/**
 * Reports whether the change was made. The helper's events then bring it to the page.
 * @param {string} project
 * @param {PolicyEdit} edit
 * @param {string} done what to tell the user
 */
export async function change(project, edit, done) {
  tellBusy();
  try {
    // Broken settings must not stand in the way of a stricter policy.
    const before = await policyOf(project).catch(() => undefined);
    /** @type {Policy} */
    const after = await requestJSON("update-policy", { ...edit, caller: { dir: project } });
    const news = after.notices.filter(({ text }) => !before?.notices.some((old) => old.text === text));
    const asked = JSON.stringify([project, edit]);
    const undo = (before && reverse(before, after)) ?? (asked === last.asked ? last.undo : undefined);
    last = { asked, undo };
    tell(`${done} in ${nameOf(project)}.`, news, undo && (() => change(project, undo, "Undone")));
    return true;
  } catch (error) {
    tellFailure(error);
    return false;
  }
}

/**
 * Returns the edit that leads back, if anything has changed.
 * @param {Policy} before
 * @param {Policy} after
 * @returns {PolicyEdit | undefined}
 */
function reverse(before, after) {
  /**
   * @param {"allow" | "allowRead" | "deny"} list
   * @param {Policy} has
   * @param {Policy} lacks
   */
  const only = (list, has, lacks) =>
    has[list].filter(({ rule, source }) => !lacks[list].some((other) => other.rule === rule && other.source === source)).map(({ rule }) => rule);
  const allow = only("allow", before, after);
  const allowRead = only("allowRead", before, after);
  const deny = only("deny", before, after);
  const remove = [...only("allow", after, before), ...only("allowRead", after, before), ...only("deny", after, before)];
  const mode = before.ownMode === after.ownMode ? "" : before.ownMode || "default";
  return mode || allow.length + allowRead.length + deny.length + remove.length > 0 ? { mode, allow, allowRead, deny, remove } : undefined;
}

/**
 * @param {string} project
 * @param {"allow" | "deny"} verb
 * @param {Pick<Standing, "allow" | "deny">} rules
 */
export function addRules(project, verb, rules) {
  const list = rules[verb];
  const named = list.length > 3 ? `${list[0]} and ${list.length - 1} more` : list.join(" and ");
  return change(project, { [verb]: list }, `Added ${verb === "allow" ? "an allow" : "a deny"} rule for ${named}`);
}
