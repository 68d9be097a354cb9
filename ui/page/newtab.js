// Lets a link of the page be opened in a new tab, which has no token.
//
// A cookie would be sent to every port. localStorage and BroadcastChannel could be read by
// another server that uses this port later. So a link that is about to be opened
// elsewhere carries a ticket for that moment, as the one that `fend ui` opens does.

import { request } from "./connection.js";
import { MINUTE } from "./format.js";

/** A click cannot wait for a ticket, so some are kept at hand. */
const SPARE = 3;
/** The helper honours a ticket for twice as long, which leaves time to choose from a menu. */
const FRESH_FOR = MINUTE;
const CARRIED_FOR = 1000;

/** @type {{secret: string, got: number}[]} */
let tickets = [];
let fetching = false;

/** Replaces the tickets that are used, or will soon be too old. */
export async function stockTickets() {
  if (fetching) return;
  fetching = true;
  tickets = tickets.filter(({ got }) => Date.now() - got < FRESH_FOR);
  try {
    while (tickets.length < SPARE) tickets.push({ got: Date.now(), secret: await (await request("ticket", {})).text() });
  } catch {
    // A new tab then says how to get a link.
  }
  fetching = false;
}

/**
 * @param {HTMLAnchorElement} link
 * @param {string} [ticket]
 */
function carry(link, ticket) {
  const route = new URLSearchParams(link.hash.slice(1));
  if (ticket) route.set("ticket", ticket);
  else route.delete("ticket");
  link.href = `#${route}`;
}

/** @param {MouseEvent} event */
function onLink({ target, type, button, ctrlKey, metaKey, shiftKey }) {
  const link = target instanceof Element && target.closest('a[href^="#"]');
  if (!(link instanceof HTMLAnchorElement) || (type === "auxclick" && button !== 1)) return;
  if (type === "click" && !ctrlKey && !metaKey && !shiftKey) return carry(link);
  carry(link, tickets.pop()?.secret);
  setTimeout(() => carry(link), CARRIED_FOR);
  stockTickets();
}

for (const type of /** @type {const} */ (["click", "auxclick", "contextmenu"])) addEventListener(type, onLink);
