// Recorded text as text, with its masked secrets and the words sought made visible.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { currentRoute } from "../core/route.js";

export const MASK = /\[masked:([a-z0-9-]+):([0-9a-f]{8})\]/;

/** @param {string} text @returns {(Node | string)[]} */
export function plain(text) {
  const parts = text.split(MASK);
  const drawn = marked(parts[0]);
  for (let at = 1; at < parts.length; at += 3) {
    drawn.push(mask(parts[at], parts[at + 1]));
    for (const each of marked(parts[at + 2])) drawn.push(each);
  }
  return drawn;
}

export function isSeeking() {
  return sought() !== null;
}

/** Where a word that is sought first stands in `text`, or -1. @param {string} text */
export function firstSought(text) {
  const pattern = sought();
  return pattern ? text.search(pattern) : -1;
}

/** @param {string} kind @param {string} fingerprint */
function mask(kind, fingerprint) {
  const title = t("A secret stood here. It was masked before it was stored.");
  return h("span.mask", { title }, icon("lock", t("masked")), `${kind}:${fingerprint}`);
}

/** @param {string} text @returns {(Node | string)[]} */
function marked(text) {
  const pattern = sought();
  if (!pattern) return [text];
  return text.split(pattern).map((part, at) => (at % 2 ? h("mark", part) : part));
}

let known = { typed: "", pattern: /** @type {RegExp | null} */ (null) };

function sought() {
  const typed = currentRoute().options.q ?? "";
  if (known.typed !== typed) {
    const words = [...typed.matchAll(/"([^"]+)"|\S+/g)].map(([all, quoted]) => quoted ?? all);
    const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    known = { typed, pattern: words.length ? new RegExp(`(${escaped.join("|")})`, "i") : null };
  }
  return known.pattern;
}
