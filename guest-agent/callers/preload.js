// fend's sandbox has Node load this file first, through NODE_OPTIONS. When a
// package opens a connection or starts a program, it notes the package's name, so
// that fend can show it in a question. It blocks nothing. callers.go reads the notes.
'use strict';

const NOTES = '/run/fend/callers/';
const OPTION = '--require=' + __filename;
// OWN stands for the project's own code.
const OWN = '.';
// Above a test runner or a module loader, the stack no longer says who wanted the call.
const LOADERS = /^(jest|jest-.*|@jest\/.*|vitest|@vitest\/.*|vite|vite-node|mocha|ava|jiti|tsx|ts-node)$/;
const LOOPBACK = /^(localhost|127\..*|::1|0\.0\.0\.0)$/;

const { realpathSync, symlinkSync, unlinkSync } = require('fs');
const builtin = process.getBuiltinModule || require;

/** @type {(file: string) => string} */
function packageOf(file) {
  const found = /.*\/node_modules\/((?:@[^/]+\/)?[^./][^/]*)\//.exec(file);
  return found ? found[1] : OWN;
}

// stackFiles returns the file of each stack frame. It restores the program's own settings of Error.
/** @returns {string[]} */
function stackFiles() {
  const limit = Error.stackTraceLimit;
  const prepare = Object.getOwnPropertyDescriptor(Error, 'prepareStackTrace');
  try {
    Error.stackTraceLimit = 64;
    Object.defineProperty(Error, 'prepareStackTrace', { value: (_, sites) => sites, configurable: true, writable: true });
    return new Error().stack.map((site) => site.getFileName() || '');
  } finally {
    Error.stackTraceLimit = limit;
    if (prepare) Object.defineProperty(Error, 'prepareStackTrace', prepare);
    else delete Error.prepareStackTrace;
  }
}

/** @type {string | undefined} */
let mainPackage;

// caller returns the outermost package that led to this call, rather than the HTTP
// library that it used. It looks no further than the project's own code, the
// require() that is loading a package, or the tool that the process runs.
/** @returns {string} */
function caller() {
  mainPackage = mainPackage || attempt(() => packageOf(realpathSync(process.argv[1]))) || OWN;
  let found;
  for (const file of stackFiles()) {
    if (/^(node:)?internal\/modules\//.test(file)) break;
    if (file === __filename || !/^(\/|file:)/.test(file)) continue;
    const name = packageOf(file);
    if (name === OWN || name === mainPackage || LOADERS.test(name)) return found || name;
    found = name;
  }
  return found || mainPackage;
}

// attempt runs act and ignores any exception, so that this file never breaks the program.
/** @type {<T>(act: () => T) => T | undefined} */
function attempt(act) {
  try {
    return act();
  } catch (_) {
    return undefined;
  }
}

// note records a name as the target of a symlink, which the agent can read without opening a file.
/** @type {(key: string, name?: string) => void} */
function note(key, name) {
  attempt(() => unlinkSync(NOTES + key));
  if (name) attempt(() => symlinkSync(name, NOTES + key));
}

// wrap runs before(self, args) and after(self, name) around a function, where name
// is what before returned. A Proxy keeps the function's name and properties.
/** @type {(object: any, key: string, before: (self: any, args: any[]) => any, after?: (self: any, name: any) => void) => void} */
function wrap(object, key, before, after = () => {}) {
  object[key] = new Proxy(object[key], {
    apply(original, self, args) {
      const name = attempt(() => before(self, args));
      try {
        return Reflect.apply(original, self, args);
      } finally {
        attempt(() => after(self, name));
      }
    },
  });
}

// A fetch connects later, when its caller has left the stack, so remember the caller for each host.
/** @type {Map<string, string>} */
const fetchers = new Map();

/** @type {(self: unknown, args: any[]) => void} */
function noteFetch(_, [resource]) {
  const host = new URL(resource.url || resource).hostname.replace(/^\[|\]$/g, '');
  if (fetchers.size > 1000) fetchers.clear();
  if (!LOOPBACK.test(host)) fetchers.set(host, caller());
}

/** @type {(socket: import('net').Socket, args: any[]) => void} */
function noteConnect(socket, args) {
  const first = Array.isArray(args[0]) ? args[0][0] : args[0];
  const { host, port } = typeof first === 'object' ? first : { port: first, host: args[1] };
  if (typeof host !== 'string' || !port || LOOPBACK.test(host)) return;
  const byFetch = fetchers.has(host) && stackFiles().some((file) => file.startsWith('node:internal/deps/undici'));
  const name = byFetch ? fetchers.get(host) : caller();
  const noteAddress = (address) => note(`${process.pid}-to-${address}-${port}`, name);
  if (builtin('net').isIP(host)) {
    noteAddress(host);
  } else {
    // This event comes before the connection does, and so before fend asks.
    socket.on('lookup', (error, address) => error || noteAddress(address));
  }
}

/** @param {typeof import('net')} net */
function watchConnections(net) {
  wrap(net.Socket.prototype, 'connect', noteConnect);
}

function watchFetch() {
  // Node 18 has a getter there, which would load all of fetch now.
  const fetch = Object.getOwnPropertyDescriptor(global, 'fetch');
  if (fetch && fetch.value) wrap(global, 'fetch', noteFetch);
}

/** @param {typeof import('child_process')} programs */
function watchPrograms(programs) {
  wrap(programs.ChildProcess.prototype, 'spawn', caller, (child, name) => child.pid && note(`${child.pid}-started`, name));
  // The synchronous calls give no process id until the program has ended, so the parent gets the note.
  const waiting = `${process.pid}-waiting`;
  for (const key of ['spawnSync', 'execSync', 'execFileSync']) {
    wrap(programs, key, () => note(waiting, caller()), () => note(waiting));
  }
}

// A Node under its permission model may not read this file, and would not start.
/** @type {(child: unknown, args: {args: string[], envPairs: string[]}[]) => void} */
function skipUnderPermissions(_, [{ args, envPairs }]) {
  const at = envPairs.findIndex((pair) => pair.startsWith('NODE_OPTIONS='));
  if (at >= 0 && args.concat(envPairs[at]).some((text) => /--(experimental-)?permission\b/.test(text))) {
    envPairs[at] = envPairs[at].replace(OPTION, '');
  }
}

// Yarn puts its own --require before this one, and Next.js would join the two paths into one.
function keepOptionFirst() {
  const options = process.env.NODE_OPTIONS || '';
  if (options.indexOf(OPTION) > 0) process.env.NODE_OPTIONS = `${OPTION} ${options.replace(OPTION, '').trim()}`;
}

// onLoad runs act on one of Node's own modules once something else has loaded it.
// Loading them here would add milliseconds to each start. Node has no event for this,
// but appends each module to process.moduleLoadList, where a Proxy as the list's prototype sees it.
/** @type {(name: string, act: (module: any) => void) => void} */
function onLoad(name, act) {
  const list = process.moduleLoadList;
  const entry = `NativeModule ${name}`;
  if (!list || list.includes(entry)) {
    act(builtin(name));
    return;
  }
  const set = (target, key, value, receiver) => {
    const done = Reflect.set(target, key, value, receiver);
    if (value === entry) attempt(() => act(builtin(name)));
    return done;
  };
  Object.setPrototypeOf(list, new Proxy(Object.getPrototypeOf(list), { set }));
}

attempt(() => {
  delete require.cache[__filename];
  keepOptionFirst();
  onLoad('child_process', (programs) => wrap(programs.ChildProcess.prototype, 'spawn', skipUnderPermissions));
  // The package managers are the sandbox's own, and make most of all connections.
  if (String(process.argv[1]).startsWith('/usr/local/')) return;
  onLoad('net', watchConnections);
  onLoad('child_process', watchPrograms);
  watchFetch();
});
