// Applies, discards or undoes what was reviewed, and tells the result.

import { requestJSON } from "./connection.js";
import { count, counted, pathOf } from "./format.js";
import { nameOf } from "./projects.js";
import { tell, tellBusy, tellFailure } from "./toasts.js";

/** @import {ChangesResult, FileDiff, Review} from "./changetypes.js" */

const DONE = { apply: "Applied", discard: "Discarded", undo: "Undid" };
const NAMED = 3;

/**
 * Reports whether the helper took the request.
 * @param {keyof typeof DONE} verb
 * @param {string} project
 * @param {Review} review
 * @param {FileDiff[]} files none for an undo, which takes the whole command
 */
export async function settle(verb, project, { command, digest, headMoved }, files) {
  tellBusy();
  try {
    const body = { caller: { dir: project }, id: command.id, digest, entries: files.map((file) => file.entry), force: headMoved !== "" };
    /** @type {ChangesResult} */
    const result = await requestJSON(verb, body);
    if (result.headMoved !== headMoved) {
      tell("", [{ text: `Nothing was undone: ${result.headMoved}.`, hint: "" }]);
      return false;
    }
    const warnings = result.skipped.slice(0, NAMED).map((file) => `Left ${pathOf(file)} alone: ${file.reason}.`);
    if (Number(result.skippedCount) > NAMED) warnings.push(`Left ${count(Number(result.skippedCount) - NAMED)} more alone.`);
    if (verb === "undo" && command.incomplete) warnings.push(`Not all of it can be undone: ${command.incomplete}.`);
    const reversal = result.undoId ? ` To reverse this, undo “fend undo ${command.id}”.` : "";
    tell(`${DONE[verb]} ${counted(Number(result.doneCount), "change")} in ${nameOf(project)}.${reversal}`, warnings.map((text) => ({ text, hint: "" })));
    return true;
  } catch (error) {
    tellFailure(error);
    return false;
  }
}
