// The messages of api/*.proto in their JSON form, where an int64 is a string.

/** @typedef {{text: string, hint: string}} Notice */

/**
 * @typedef {object} Call
 * @property {string} time
 * @property {string} project
 * @property {string} command
 * @property {string} process
 * @property {string} package
 * @property {string} protocol
 * @property {string} host
 * @property {string} address
 * @property {number} port
 * @property {string} verdict
 * @property {string} rule
 * @property {string} bytesSent
 * @property {string} bytesReceived
 * @property {string} durationMs
 * @property {string} count
 * @property {string} secret
 */

/** @typedef {{target: string, verdict: string, reason: string, allow: string[]}} PortStanding */
/** @typedef {{verdict: string, rule: string, allow: string[], deny: string[], private: boolean, partly: string, ports: PortStanding[], portCount: number}} Standing */
/** @typedef {{id: string, call: Call, first: boolean, standing?: Standing}} ListedCall */
/** @typedef {{calls: ListedCall[], next: string}} CallPage */

/**
 * @typedef {object} Group
 * @property {string} name
 * @property {string} allowed
 * @property {string} blocked
 * @property {string} bytesSent
 * @property {string} bytesReceived
 * @property {string} first
 * @property {string} last
 * @property {number} newHosts
 * @property {string[]} peers
 * @property {number} peerCount
 * @property {string[]} projects
 * @property {Standing} [standing]
 */

/**
 * @typedef {object} Sums
 * @property {{allowed: string, blocked: string, since: string, until: string}[]} bars
 * @property {number} hosts
 * @property {number} newHosts
 * @property {Group[]} groups
 * @property {number} groupCount
 * @property {string[]} projects
 * @property {string[]} goneProjects
 * @property {Notice[]} notices
 */

/** @typedef {{sandbox: {project: string, state: string, network: string}, held: {changes: {id: string}}[], problem?: Notice}} Project */
/** @typedef {{rule: string, source: string, reason?: string}} Rule */
/** @typedef {{mode: string, ownMode: string, install: string, allow: Rule[], allowRead: Rule[], deny: Rule[], builtinRead: Rule[], builtinDeny: Rule[], registries: string[], notices: Notice[]}} Policy */
/** @typedef {{mode?: string, allow?: string[], allowRead?: string[], deny?: string[], remove?: string[]}} PolicyEdit */

export {};
