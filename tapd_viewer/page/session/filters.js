// Narrows a session's turns by text, model, tool and status.

import { h } from "../core/dom.js";
import { modelName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { amend } from "../core/route.js";
import { ask, exported } from "../core/source.js";
import { picker, searchBox } from "../shell/controls.js";
import { stateName } from "../turn/names.js";

/** @import { Turn } from "../core/types.js" */

export const FILTERS = ["q", "model", "tool", "status"];

export function filterBar() {
  const text = searchBox(t("Filter by text"), (q) => amend({ q }));
  const model = picker(t("Model"), (value) => amend({ model: value }));
  const tool = picker(t("Tool"), (value) => amend({ tool: value }));
  const status = picker(t("Status"), (value) => amend({ status: value }));
  return {
    element: h("div.filters", text.element, model.element, tool.element, status.element),
    focus: text.focus,
    /** @param {Turn[]} turns @param {Record<string, string>} options */
    show(turns, options) {
      const distinct = (/** @type {string[]} */ all) => [...new Set(all)].filter(Boolean).sort();
      const models = distinct(turns.map((turn) => turn.model));
      const tools = distinct(turns.flatMap((turn) => turn.tools.split(" ")));
      text.show(options.q);
      model.show([["", t("All models")], ...models.map((each) => [each, modelName(each)])], options.model);
      tool.show([["", t("All tools")], ...tools.map((each) => [each, each])], options.tool);
      const states = [
        ["", t("Any status")],
        ["complete", stateName("complete")],
        ["pending", stateName("pending")],
        ["errors", t("Errors")],
        ["missed", t("Cache misses")],
      ];
      status.show(states, options.status);
    },
  };
}

/**
 * @param {Record<string, string>} options
 * @param {Set<number> | undefined} matching the turns with the text that is sought
 * @param {Set<number>} missed
 * @returns {(turn: Turn) => boolean}
 */
export function filterFor({ model, tool, status }, matching, missed) {
  /** @param {Turn} turn */
  const hasStatus = ({ state, number }) => {
    if (status === "errors") return state === "failed" || state === "aborted";
    return status === "missed" ? missed.has(number) : state === status;
  };
  return (turn) =>
    (!model || turn.model === model) &&
    (!tool || turn.tools.split(" ").includes(tool)) &&
    (!status || hasStatus(turn)) &&
    (!matching || matching.has(turn.number));
}

/** The turns at which `q` first appears. @param {string} session @param {Turn[]} turns @param {string} q */
export async function turnsMatching(session, turns, q) {
  const words = q.toLowerCase().replaceAll('"', " ").split(/\s+/);
  /** @param {unknown} value @returns {boolean} */
  const holds = (value) => {
    const text = textOf(value).toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const found = new Set(exported ? [] : await ask("matches", { session, q }));
  for (const { number, prompt, summary, tools, error } of turns) {
    if (holds([prompt, summary, tools, error])) found.add(number);
    else if (exported && (await newBlocks(number)).some(holds)) found.add(number);
  }
  return found;
}

/** An export has no index, but has all at hand. @param {number} turn */
async function newBlocks(turn) {
  const news = await ask("news", { turn }).catch(() => null);
  return news ? [...news.incoming.flatMap(({ blocks }) => blocks), ...news.reply] : [];
}

/** @param {any} value @returns {string} */
function textOf(value) {
  if (typeof value !== "object" || value === null) return String(value ?? "");
  const said = "tokens" in value && "type" in value ? [value.text, value.name, value.value, value.blocks] : value;
  return Object.values(said).map(textOf).join("\n");
}
