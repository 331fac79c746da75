// Markdown's blocks, built straight into elements. Line breaks are kept, as a prompt means them.

import { h } from "../core/dom.js";
import { code } from "./code.js";
import { inline } from "./inline.js";

const FENCE = /^( *)(`{3,}|~{3,}) *([^\s`]*)[^`]{0,200}$/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,12})([-*+]|\d{1,9}[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const MOST_NESTING = 8;

/** A reader takes a block from `lines[at]` on, and says where it ends. */
/** @typedef {(lines: string[], at: number, depth: number) => [Element, number] | null} Reader */

/** @param {string} text */
export function markdown(text) {
  return h("div.markdown", blocks(text.split(/\r?\n/), 0));
}

/** @param {string[]} lines @param {number} depth */
function blocks(lines, depth) {
  const readers = depth < MOST_NESTING ? [fence, heading, rule, table, quote, list] : [];
  /** @type {Element[]} */
  const drawn = [];
  /** @type {string[]} */
  let paragraph = [];
  const endParagraph = () => {
    if (paragraph.length) drawn.push(h("p", inline(paragraph.join("\n"))));
    paragraph = [];
  };
  for (let at = 0; at < lines.length; ) {
    let block = null;
    for (const read of readers) block ??= read(lines, at, depth);
    if (block || !lines[at].trim()) endParagraph();
    else paragraph.push(lines[at]);
    if (block) drawn.push(block[0]);
    at = block ? block[1] : at + 1;
  }
  endParagraph();
  return drawn;
}

/** @param {string[]} lines @param {number} at @param {(line: string) => unknown} belongs */
function endOf(lines, at, belongs) {
  let end = at;
  while (end < lines.length && belongs(lines[end])) end++;
  return end;
}

/** @param {string} line @param {number} width */
function dedent(line, width) {
  return line.slice(Math.min(width, line.search(/[^ ]|$/)));
}

/** @type {Reader} */
function fence(lines, at) {
  const [, indent, marks, language] = FENCE.exec(lines[at]) ?? [];
  if (!marks) return null;
  const closes = (/** @type {string} */ line) => line.startsWith(marks) && /^[`~]+$/.test(line);
  const end = endOf(lines, at + 1, (line) => !closes(line.trim()));
  const body = lines.slice(at + 1, end).map((line) => dedent(line, indent.length));
  return [code(body.join("\n"), language), end + 1];
}

/** @type {Reader} */
function heading(lines, at) {
  const [, hashes, title] = HEADING.exec(lines[at]) ?? [];
  return hashes ? [h(`p.heading.level-${hashes.length}`, inline(title)), at + 1] : null;
}

/** @type {Reader} */
function rule(lines, at) {
  return RULE.test(lines[at]) ? [h("hr"), at + 1] : null;
}

/** @type {Reader} */
function quote(lines, at, depth) {
  const end = endOf(lines, at, (line) => QUOTE.test(line));
  if (end === at) return null;
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return [h("blockquote", blocks(inner, depth + 1)), end];
}

/** @type {Reader} */
function table(lines, at) {
  if (!lines[at].includes("|") || !TABLE_RULE.test(lines[at + 1] ?? "")) return null;
  const end = endOf(lines, at + 2, (line) => line.includes("|"));
  const row = (/** @type {string} */ line, tag = "td") => {
    const cells = line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/);
    return h(
      "tr",
      cells.map((cell) => h(tag, inline(cell.trim()))),
    );
  };
  const body = lines.slice(at + 2, end).map((line) => row(line));
  return [h("table", h("thead", row(lines[at], "th")), h("tbody", body)), end];
}

/** @type {Reader} */
function list(lines, at, depth) {
  const first = ITEM.exec(lines[at]);
  if (!first) return null;
  const numbered = (/** @type {RegExpExecArray} */ item) => /\d/.test(item[2]);
  const deeper = " ".repeat(first[1].length + 1);
  const items = [];
  let end = at;
  for (let item = ITEM.exec(lines[end]); item; item = ITEM.exec(lines[end] ?? "")) {
    if (numbered(item) !== numbered(first)) break;
    const [start, width] = [end, item[0].length];
    end = endOf(lines, start + 1, (line) => !line.trim() || line.startsWith(deeper));
    const rest = lines.slice(start + 1, end).map((line) => dedent(line, width));
    const value = numbered(item) && Number.parseInt(item[2], 10);
    items.push(h("li", { value }, blocks([lines[start].slice(width), ...rest], depth + 1)));
  }
  return [h(numbered(first) ? "ol" : "ul", items), end];
}
