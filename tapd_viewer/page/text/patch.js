// Draws the comparison of two texts, inline or side by side, with what is unchanged folded.

import { button, h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { plain } from "./plain.js";

/** @import { Piece } from "../core/types.js" */
/** @typedef {{text: string, changed: boolean}[]} Line */
/** @typedef {{old?: Line, now?: Line, changed: boolean}} Row */

const CONTEXT = 3; // unchanged lines that stay around a change
const FIRST_ROWS = 24; // of one change
const MORE_ROWS = 1000;

/** @param {Piece[]} pieces */
export function patch(pieces, { split = false } = {}) {
  const runs = runsOf(pieces);
  /** @param {Row[]} rows @returns {Element[]} */
  const draw = (rows) => (split ? rows.map(sideBySide) : inlined(rows));
  /** @param {Row[]} rows @param {string} label @returns {Element} */
  const folded = (rows, label) => {
    const opener = button("fold", () => opener.replaceWith(...limited(rows, MORE_ROWS)), label);
    return opener;
  };
  /** @param {Row[]} rows @param {number} most */
  const limited = (rows, most) => {
    if (rows.length < most + 5) return draw(rows);
    const label = t("{n} more line|{n} more lines", { n: rows.length - most });
    return [...draw(rows.slice(0, most)), folded(rows.slice(most), label)];
  };
  const drawn = runs.map((rows, at) => {
    if (rows[0].changed) return limited(rows, FIRST_ROWS);
    const start = at === 0 ? 0 : CONTEXT;
    const end = rows.length - (at === runs.length - 1 ? 0 : CONTEXT);
    if (end - start < 3) return draw(rows);
    const label = t("{n} unchanged line|{n} unchanged lines", { n: end - start });
    const hidden = folded(rows.slice(start, end), label);
    return [...draw(rows.slice(0, start)), hidden, ...draw(rows.slice(end))];
  });
  return h("div.patch", drawn);
}

/** Rows of whole lines, in runs that are changed and unchanged by turns. @param {Piece[]} pieces */
function runsOf(pieces) {
  /** @type {{changed: boolean, old: Line[], now: Line[]}[]} */
  const runs = [];
  /** @type {{old: Line, now: Line}} */
  const open = { old: [], now: [] };
  let changed = false;
  /** @param {("old" | "now")[]} sides */
  const endLine = (sides) => {
    if (runs.at(-1)?.changed !== changed) runs.push({ changed, old: [], now: [] });
    for (const side of sides) runs[runs.length - 1][side].push(open[side].splice(0));
    changed &&= open.old.length + open.now.length > 0;
  };
  for (const { op, text, omitted } of pieces) {
    /** @type {("old" | "now")[]} */
    const sides = op === "same" ? ["old", "now"] : op === "added" ? ["now"] : ["old"];
    for (const [part] of `${text}${omitted ? " …\n" : ""}`.matchAll(/[^\n]*\n|[^\n]+/g)) {
      const words = { text: part.replace(/\r?\n$/, ""), changed: op !== "same" };
      for (const side of sides) open[side].push(words);
      changed ||= words.changed;
      if (part.endsWith("\n")) endLine(sides);
    }
  }
  const unended = /** @type {const} */ (["old", "now"]).filter((side) => open[side].length);
  if (unended.length) endLine(unended);
  return runs.map(({ changed, old, now }) =>
    (old.length > now.length ? old : now).map((_, n) => ({ old: old[n], now: now[n], changed })),
  );
}

/** @param {Row[]} rows */
function inlined(rows) {
  if (!rows[0]?.changed) return rows.map(({ now }) => line(now, "same"));
  return [
    ...rows.filter(({ old }) => old).map(({ old }) => line(old, "removed")),
    ...rows.filter(({ now }) => now).map(({ now }) => line(now, "added")),
  ];
}

/** @param {Row} row */
function sideBySide({ old, now, changed }) {
  return h("div.pair", line(old, changed ? "removed" : "same"), line(now, changed ? "added" : "same"));
}

/** @param {Line | undefined} words @param {string} op */
function line(words, op) {
  if (!words) return h("div.line.absent");
  const partly = words.some(({ text, changed }) => text.trim() && !changed);
  const stress = op === "added" ? "ins" : "del";
  const drawn = words.map(({ text, changed }) => (partly && changed ? h(stress, plain(text)) : plain(text)));
  return h(`div.line.${op}`, drawn);
}
