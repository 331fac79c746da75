// The list of turns with its waterfall. Only the lines in view exist, and they set the time scale.

import { extent, fill, h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { t } from "../core/i18n.js";
import { legend } from "../shell/controls.js";
import { groupLine, phases, turnLine } from "./lines.js";
import { lengthOf } from "./timeline.js";

/** @import { Marks } from "./lines.js" */
/** @import { Line } from "./outline.js" */
/** @import { Span } from "./timeline.js" */

const HEIGHT = 28;
const SPARE = 4; // lines beyond each edge

/** @param {{select: (turn: number) => void, toggle: (group: string) => void}} actions */
export function turnList({ select, toggle }) {
  /** @type {Line[]} */
  let lines = [];
  /** @type {Map<number, Span>} */
  let spans = new Map();
  /** @type {Marks} */
  let marks = { missed: new Set(), compacted: new Set(), looping: new Set() };
  /** By all that they show. @type {Map<string, HTMLElement>} */
  let drawn = new Map();
  let selected = 0;
  // Kept here, because asking the scroller makes the browser lay the page out.
  const view = { top: 0, height: 0 };

  const scale = h("span.scale");
  const canvas = h("div.lines", { "data-empty": t("No turn passes these filters") });
  const scroller = h("div.scroller", { tabindex: 0, role: "group", "aria-label": t("Turns") }, canvas);
  const columns = [
    h("span.ordinal", "#"),
    h("span.what", t("Reply")),
    h("span.number", t("Context")),
    h("span.number.cost", t("Cost")),
    h("span.waterfall", t("Timeline"), scale),
  ];
  const key = phases().map(([name, label]) => legend(name, label));

  scroller.onscroll = () => {
    if (view.top === scroller.scrollTop) return;
    view.top = scroller.scrollTop;
    draw();
  };
  const resizing = new ResizeObserver(([{ contentRect }]) => {
    const wasHidden = !view.height;
    view.height = contentRect.height;
    if (!wasHidden) return draw();
    view.top = scroller.scrollTop;
    reveal(view.height / 2);
  });
  resizing.observe(scroller);

  /** @param {number} top */
  function scrollTo(top) {
    const held = Math.max(0, Math.min(top, lines.length * HEIGHT - view.height));
    const moves = held !== view.top;
    view.top = held;
    draw();
    if (moves) scroller.scrollTop = held;
  }

  /** @param {number} margin the least distance of the selected line from an edge */
  function reveal(margin) {
    const middle = HEIGHT * (lines.findIndex((line) => line.key === `${selected}`) + 0.5);
    const top = Math.min(Math.max(view.top, middle + margin - view.height), middle - margin);
    scrollTo(middle > 0 && view.height ? top : view.top);
  }

  function draw() {
    const [first, end] = [Math.floor(view.top / HEIGHT), Math.ceil((view.top + view.height) / HEIGHT)];
    const seen = lines.slice(first, end).flatMap((line) => spans.get(Number(line.key)) ?? []);
    const zero = Math.min(...seen.map((span) => span.start));
    const range = Math.max(1, ...seen.map((span) => span.start + lengthOf(span) - zero));
    fill(scale, seen.length > 0 && duration(range));

    const before = drawn;
    drawn = new Map();
    for (let at = Math.max(0, first - SPARE); at < Math.min(lines.length, end + SPARE); at++) {
      const [line, number] = [lines[at], Number(lines[at].key)];
      const span = spans.get(number);
      const content = JSON.stringify([line, span?.tools, Object.values(marks).map((set) => set.has(number))]);
      const element =
        before.get(content) ??
        canvas.appendChild("turn" in line ? turnLine(line, span, marks, select) : groupLine(line, toggle));
      element.style.top = `${at * HEIGHT}px`;
      element.ariaCurrent = number === selected ? "true" : null;
      const bar = element.querySelector(".span");
      if (span && bar instanceof HTMLElement) {
        Object.assign(bar.style, { left: extent((span.start - zero) / range), width: extent(lengthOf(span) / range) });
      }
      drawn.set(content, element);
    }
    for (const [content, element] of before) if (!drawn.has(content)) element.remove();
  }

  return {
    element: h("div.turn-list", h("div.line-head", columns), scroller, h("div.line-foot", key)),
    /** @param {Line[]} newLines @param {Map<number, Span>} newSpans @param {Marks} newMarks */
    show(newLines, newSpans, newMarks) {
      const first = Math.floor(view.top / HEIGHT);
      const moved = newLines.findIndex((line) => line.key === lines[first]?.key);
      [lines, spans, marks] = [newLines, newSpans, newMarks];
      canvas.style.height = `${lines.length * HEIGHT}px`;
      scrollTo(view.top + (moved >= 0 && first > 0 ? (moved - first) * HEIGHT : 0));
    },
    /** @param {number} turn */
    select(turn) {
      selected = turn;
      reveal(1.5 * HEIGHT);
    },
    close: () => resizing.disconnect(),
  };
}
