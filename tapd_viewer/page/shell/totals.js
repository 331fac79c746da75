// Sums of tokens and cost, said the same way wherever they stand.

import { h } from "../core/dom.js";
import { exact, money, percent, short } from "../core/format.js";
import { t } from "../core/i18n.js";
import { figure } from "./controls.js";

/** @import { Totals } from "../core/types.js" */

/** @param {Totals[]} all @returns {Totals} */
export function sumOf(all) {
  const sum = (/** @type {keyof Totals} */ name) => all.reduce((n, each) => n + (each[name] ?? 0), 0);
  return {
    turns: sum("turns"),
    errors: sum("errors"),
    prompt_tokens: sum("prompt_tokens"),
    cache_read: sum("cache_read"),
    output: sum("output"),
    cost_usd: all.some((each) => each.cost_usd !== null) ? sum("cost_usd") : null,
    unpriced: sum("unpriced"),
    subscription: sum("subscription"),
  };
}

/** @param {Totals} totals */
export function cacheRatio({ cache_read, prompt_tokens }) {
  return prompt_tokens ? cache_read / prompt_tokens : null;
}

/** @param {{cost_usd: number | null, unpriced?: number, subscription: number}} totals */
export function cost({ cost_usd, unpriced = 0, subscription }) {
  const caveats = [
    unpriced && t("The price of {n} turn is not known.|The price of {n} turns is not known.", { n: unpriced }),
    subscription && t("On a subscription: this is what the API would have charged."),
  ];
  const marked = `${subscription ? "≈" : ""}${money(cost_usd)}${unpriced ? "+" : ""}`;
  const title = caveats.filter(Boolean).join(" ") || null;
  return h("span", { title }, cost_usd === null ? money(null) : marked);
}

/** @param {Totals} totals */
export function figuresOf(totals) {
  return [
    figure(t("Turns"), exact(totals.turns)),
    figure(t("Tokens in"), short(totals.prompt_tokens), exact(totals.prompt_tokens)),
    figure(t("Tokens out"), short(totals.output), exact(totals.output)),
    figure(t("Cached"), percent(cacheRatio(totals))),
    figure(t("Errors"), h(totals.errors ? "span.bad" : "span", exact(totals.errors))),
    figure(t("Cost"), cost(totals)),
  ];
}
