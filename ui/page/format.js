// Numbers, times and names as people read them.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const numbers = new Intl.NumberFormat();
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const minutes = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const zonedMinutes = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" });
const seconds = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

/** @param {string} nanoseconds */
export const millis = (nanoseconds) => Number(BigInt(nanoseconds) / 1_000_000n);

/** @param {number | string} n */
export const count = (n) => numbers.format(Number(n));

/**
 * @param {number} n
 * @param {string} noun
 */
export const nouns = (n, noun) => (n === 1 ? noun : `${noun}s`);

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${nouns(n, noun)}`;

/** @param {number} at */
export const day = (at) => days.format(at);

/** @param {number} at */
export const minute = (at) => minutes.format(at);

/** @param {number} at */
export const second = (at) => seconds.format(at);

/** @param {number} at */
export const isToday = (at) => new Date(at).toDateString() === new Date().toDateString();

/**
 * Reports whether a day begins then, even one whose midnight the clocks skip.
 * @param {number} at
 */
export const beginsDay = (at) => day(at) !== day(at - 1);

/**
 * Near a change of the clocks it names the zone, since an hour may come twice.
 * @param {number} from
 * @param {number} until
 */
export function period(from, until) {
  if (beginsDay(from) && beginsDay(until) && from < until) return days.formatRange(from, until - 1);
  const changing = new Date(from - HOUR).getTimezoneOffset() !== new Date(until + HOUR).getTimezoneOffset();
  /** @param {number} at */
  const clock = (at) => (until - from < MINUTE ? seconds : changing ? zonedMinutes : minutes).format(at);
  return `${day(from)}, ${clock(from)}–${until - from < DAY - HOUR ? "" : `${day(until)}, `}${clock(until)}`;
}

/** @param {number} at */
export function ago(at) {
  const age = Date.now() - at;
  if (age < MINUTE) return "just now";
  if (age < HOUR) return `${Math.floor(age / MINUTE)} min ago`;
  return age < DAY ? `${Math.floor(age / HOUR)} h ago` : day(at);
}

/** @param {number | string} n */
export function bytes(n) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let size = Number(n);
  while (size >= 999.5 && units.length > 1) {
    size /= 1000;
    units.shift();
  }
  return `${size.toFixed(size < 9.95 && units[0] !== "B" ? 1 : 0)} ${units[0]}`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Spells out what could hide or reorder text. The log has done so for all but paths.
 * @param {string} text
 */
export const visible = (text) => text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.codePointAt(0)?.toString(16).padStart(4, "0")}`);

/** @param {{path: string, folder: boolean}} file whose path is in base64 */
export function pathOf({ path, folder }) {
  const name = new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(atob(path), (c) => c.charCodeAt(0)));
  return visible(name) + (folder ? "/" : "");
}

/**
 * Returns as much of the end of a project's path as tells it from the others.
 * @param {string} root
 * @param {string[]} all
 */
export function shortName(root, all) {
  const parts = root.split("/");
  for (let n = 1; n < parts.length; n++) {
    const name = parts.slice(-n).join("/");
    if (!all.some((other) => other !== root && other.endsWith(`/${name}`))) return visible(name);
  }
  return visible(root);
}
