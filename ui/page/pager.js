// Links among pages that each start at a number.

import { el } from "./dom.js";
import { href } from "./route.js";

/** @import {Route} from "./route.js" */

/** @param {Route} route */
export const startOf = (route) => /\d*$/.exec(route.pages)?.[0] || "0";

/**
 * @param {Route} route
 * @param {string} next where the next page starts, or ""
 */
export function pageLinks(route, next) {
  const starts = route.pages.split(".").filter(Boolean);
  return [
    starts.length > 0 && el("a", { class: "button", href: href({ pages: starts.slice(0, -1).join(".") }) }, "Previous"),
    next !== "" && el("a", { class: "button", rel: "next", href: href({ pages: [...starts, next].join(".") }) }, "Next"),
  ];
}
