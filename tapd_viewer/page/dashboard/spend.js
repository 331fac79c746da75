// The chart of spend by day and model.

import { extent, h } from "../core/dom.js";
import { day, modelName, money, short } from "../core/format.js";
import { t } from "../core/i18n.js";
import { legend, withTooltip } from "../shell/controls.js";

/** @import { Spend } from "../core/types.js" */

const SERIES = 6; // the last stands for all further models
const FEWEST_DAYS = 14;
const MOST_DAYS = 90;

/** The local date, `offset` days after `from`, as YYYY-MM-DD. @param {number} offset */
export function dayOf(offset, from = new Date()) {
  const utc = Date.UTC(from.getFullYear(), from.getMonth(), from.getDate() + offset);
  return new Date(utc).toISOString().slice(0, 10);
}

/** @param {Spend[]} spend @param {number} period in days, or 0 for one that fits */
export function spendChart(spend, period) {
  // With no price known, tokens are the next best measure.
  const priced = spend.some((each) => each.cost_usd) || !spend.length;
  const say = priced ? money : short;
  const amount = (/** @type {Spend} */ each) => (priced ? (each.cost_usd ?? 0) : each.prompt_tokens + each.output);
  const total = (/** @type {Spend[]} */ some = []) => some.reduce((sum, each) => sum + amount(each), 0);

  const days = daysFor(spend, period);
  const shown = spend.filter((each) => each.day >= days[0] && amount(each));
  const series = seriesOf(shown, total);
  const byDay = series.map(({ items }) => Map.groupBy(items, (each) => each.day));
  const stacks = days.map((date) => byDay.map((grouped) => total(grouped.get(date))));
  const top = roundedUp(Math.max(...stacks.map((stack) => stack.reduce((a, b) => a + b, 0))));

  const name = (/** @type {string} */ date) => day(noonOf(date).getTime() / 1000);
  const every = Math.ceil(days.length / (innerWidth < 760 ? 4 : 7));
  const columns = stacks.map((stack, at) => {
    const parts = stack.map((part, n) => part > 0 && h(`i.series-${n}`, { style: { height: extent(part / top) } }));
    const labelled = (days.length - 1 - at) % every === 0;
    return h("div.column", { "data-at": at }, parts, labelled && h("span.date", name(days[at])));
  });
  const title = priced ? t("Spend by day and model") : t("Tokens by day and model");
  const plot = withTooltip(h("div.plot", { role: "img", "aria-label": title }, columns), ({ target }) => {
    const at = Number(/** @type {Element} */ (target).closest(".column")?.getAttribute("data-at") ?? -1);
    const lines = stacks[at]?.map((part, n) => part > 0 && legend(`series-${n}`, series[n].name, h("b", say(part))));
    return lines && [h("b", name(days[at])), ...lines];
  });
  const key = series.map(({ name, items }, n) => legend(`series-${n}`, name, h("b", say(total(items)))));
  const axis = h(
    "div.axis",
    [1, 0.5, 0].map((share) => h("span", say(top * share))),
  );
  return h("div.spend", h("div.chart-head", h("h2", title), key), h("div.chart", axis, plot));
}

/** @param {Spend[]} spend @param {(some: Spend[]) => number} total */
function seriesOf(spend, total) {
  const models = [...Map.groupBy(spend, (each) => modelName(each.model))]
    .map(([name, items]) => ({ name, items, total: total(items) }))
    .sort((a, b) => b.total - a.total);
  if (models.length <= SERIES) return models;
  const rest = { name: t("Other"), items: models.slice(SERIES - 1).flatMap(({ items }) => items) };
  return [...models.slice(0, SERIES - 1), rest];
}

/** Up to today, unless all of `spend` is long past. @param {Spend[]} spend by day @param {number} period */
function daysFor(spend, period) {
  const latest = spend.at(-1)?.day ?? dayOf(0);
  const last = period || (latest >= dayOf(-FEWEST_DAYS) && latest <= dayOf(0)) ? dayOf(0) : latest;
  const span = 1 + Math.round((+noonOf(last) - +noonOf(spend[0]?.day ?? last)) / 86_400_000);
  const length = Math.min(MOST_DAYS, period ? Math.max(7, period) : Math.max(FEWEST_DAYS, span));
  return Array.from({ length }, (_, at) => dayOf(at + 1 - length, noonOf(last)));
}

/** @param {string} date */
function noonOf(date) {
  return new Date(`${date}T12:00`);
}

/** @param {number} value */
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}
