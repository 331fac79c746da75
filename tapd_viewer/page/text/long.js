// Text of any length: its start at once, and the rest on request.

import { button, fill, h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { t } from "../core/i18n.js";
import { attempt } from "../shell/notices.js";
import { firstSought, isSeeking, plain } from "./plain.js";

const MOST_STYLED = 200_000; // characters; more are shown plain, and laid out only when seen
const STRETCH = 20_000;
const CHARACTERS_A_LINE = 110;

/**
 * @param {string} text
 * @param {(text: string) => Element} draw
 * @param {object} options
 * @param {number} [options.lines] how many to show at first
 * @param {number} [options.size] the length of the whole, if `text` is only its start
 * @param {() => Promise<string>} [options.whole] fetches that
 */
export function longText(text, draw, { lines = 60, size = text.length, whole }) {
  const element = h("div.long");
  const cut = endOfLines(text, lines);
  const isWhole = size <= text.length || !whole;
  if (isWhole && text.length < cut + 400) {
    fill(element, draw(text));
    return element;
  }
  const fold = () => {
    const label = t("Show all {size}", { size: bytes(size) });
    fill(element, h("div.faded", draw(text.slice(0, cut))), button("more", unfold, label));
  };
  const unfold = attempt(async () => showAll(isWhole ? text : await whole()));
  const showAll = (/** @type {string} */ all) => {
    const less = () => {
      fold();
      element.scrollIntoView({ block: "nearest" });
    };
    const drawn = all.length > MOST_STYLED ? stretches(all) : draw(all);
    fill(element, drawn, button("more.less", less, t("Show less")));
  };
  const seekFurther = attempt(async () => {
    const all = isWhole ? text : await whole();
    if (firstSought(all) < 0) return;
    showAll(all);
    const first = element.closest("[role=tabpanel]")?.querySelector("mark");
    if (first && element.contains(first)) first.scrollIntoView({ block: "center" });
  });
  fold();
  if (isSeeking() && firstSought(text.slice(0, cut)) < 0) seekFurther();
  return element;
}

/** @param {string} text @param {number} lines */
function endOfLines(text, lines) {
  let end = 0;
  for (let line = 0; line < lines && end < text.length; line++) {
    end = text.indexOf("\n", end) + 1 || text.length;
  }
  const most = lines * CHARACTERS_A_LINE;
  return end > most ? Math.max(text.lastIndexOf(" ", most), most - 80) : end;
}

/** @param {string} text */
function stretches(text) {
  const drawn = [];
  for (let at = 0, end = 0; at < text.length; at = end) {
    const lineEnd = text.slice(at + STRETCH, at + 2 * STRETCH).indexOf("\n");
    end = at + STRETCH + lineEnd + 1;
    drawn.push(h("div.stretch", plain(text.slice(at, end))));
  }
  return h("pre.code", drawn);
}
