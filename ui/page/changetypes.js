// The messages about commands and their changes, in the form of types.js. Bytes are base64.

/** @typedef {{path: string, change: string, state: string, reason: string, folder: boolean}} ChangedFile */
/** @typedef {{id: string, time: string, command: string, running: boolean, incomplete: string}} ChangeSet */
/** @typedef {{doneCount: string, skipped: ChangedFile[], skippedCount: string, headMoved: string, undoId: string}} ChangesResult */

/** @typedef {{time: string, project: string, command: string, network: string, status?: number, durationMs: string}} Command */
/** @typedef {{id: string, held: number, applied: number, undone: number, discarded: number, files: ChangedFile[]}} CommandChanges */
/** @typedef {{outcome: string, release: string, why: string, severity: string, advisory: string, alternative: string}} Stop */
/** @typedef {{commands: ListedCommand[], next: string}} CommandPage */

/**
 * @typedef {object} ListedCommand
 * @property {Command} command
 * @property {boolean} running
 * @property {CommandChanges} [changes]
 * @property {{name: string, allowed: string, blocked: string}[]} hosts
 * @property {number} hostCount
 * @property {boolean} moreCalls
 * @property {Stop[]} stops
 * @property {number} stopCount
 */

/**
 * @typedef {object} FileDiff
 * @property {number} entry
 * @property {string} path as text
 * @property {string} change
 * @property {string} state
 * @property {string} reason
 * @property {boolean} folder
 * @property {string} skipped
 * @property {string[]} remarks
 * @property {string} hunks
 * @property {boolean} partial
 * @property {boolean} escaped
 * @property {boolean} special
 */

/**
 * @typedef {object} Review
 * @property {ChangeSet} command
 * @property {"held" | "landed"} part
 * @property {string} digest
 * @property {number} heldCount
 * @property {number} landedCount
 * @property {number} readyCount
 * @property {number} skippedCount
 * @property {string} headMoved
 * @property {string} undoes
 * @property {FileDiff[]} files
 */

export {};
