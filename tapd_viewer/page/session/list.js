// The list of turns with its waterfall. Only the lines in view exist, and they set the time scale.

import { button, extent, fill, h } from "../core/dom.js";
import { duration, modelName, money, short, withShortPaths } from "../core/format.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { legend } from "../shell/controls.js";
import { plain } from "../text/plain.js";
import { kindName, stateName } from "../turn/names.js";
import { lengthOf } from "./timeline.js";

/** @import { Turn } from "../core/types.js" */
/** @import { GroupLine, Line, TurnLine } from "./outline.js" */
/** @import { Span } from "./timeline.js" */
/** @typedef {{missed: Set<number>, compacted: Set<number>, looping: Set<number>}} Marks */

const MARKUP = /`|\*\*|(?<!\S)#+ /g;
const HEIGHT = 28;
const SPARE = 6; // lines beyond each edge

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

  const scale = h("span.scale");
  const canvas = h("div.lines");
  const scroller = h(
    "div.scroller",
    { tabindex: 0, role: "group", "aria-label": t("Turns"), onscroll: draw },
    canvas,
  );
  const columns = [
    h("span.ordinal", "#"),
    h("span.what", t("Reply")),
    h("span.number", t("Context")),
    h("span.number.cost", t("Cost")),
    h("span.waterfall", t("Timeline"), scale),
  ];
  const key = [
    legend("waiting", t("Waiting")),
    legend("streaming", t("Streaming")),
    legend("tools", t("Tools")),
  ];
  const resizing = new ResizeObserver(draw);
  resizing.observe(scroller);

  function draw() {
    const first = Math.floor(scroller.scrollTop / HEIGHT);
    const end = Math.ceil((scroller.scrollTop + scroller.clientHeight) / HEIGHT);
    const seen = lines
      .slice(first, end)
      .flatMap((line) => ("turn" in line && spans.get(line.turn.number)) || []);
    const zero = Math.min(...seen.map((span) => span.start));
    const range = Math.max(1, ...seen.map((span) => span.start + lengthOf(span) - zero));
    fill(scale, seen.length > 0 && duration(range));

    const before = drawn;
    drawn = new Map();
    for (let at = Math.max(0, first - SPARE); at < Math.min(lines.length, end + SPARE); at++) {
      const line = lines[at];
      const content = JSON.stringify([
        line,
        Object.values(marks).map((set) => set.has(Number(line.key))),
      ]);
      const element =
        before.get(content) ??
        canvas.appendChild(
          "turn" in line ? turnLine(line, marks, select) : groupLine(line, toggle),
        );
      element.style.top = `${at * HEIGHT}px`;
      if ("turn" in line) {
        element.ariaCurrent = line.turn.number === selected ? "true" : null;
        placeBar(element, spans.get(line.turn.number), zero, range);
      }
      drawn.set(content, element);
    }
    for (const [content, element] of before) if (!drawn.has(content)) element.remove();
  }

  return {
    element: h("div.turn-list", h("div.line-head", columns), scroller, h("div.line-foot", key)),
    /** @param {Line[]} newLines @param {Map<number, Span>} newSpans @param {Marks} newMarks */
    show(newLines, newSpans, newMarks) {
      const first = Math.floor(scroller.scrollTop / HEIGHT);
      const moved = newLines.findIndex((line) => line.key === lines[first]?.key);
      [lines, spans, marks] = [newLines, newSpans, newMarks];
      canvas.style.height = `${lines.length * HEIGHT}px`;
      canvas.dataset.empty = t("No turn passes these filters");
      if (moved >= 0 && first > 0) scroller.scrollTop += (moved - first) * HEIGHT;
      draw();
    },
    /** @param {number} turn */
    select(turn) {
      selected = turn;
      const top = HEIGHT * lines.findIndex((line) => line.key === `${turn}`);
      const [least, most] = [top + 2 * HEIGHT - scroller.clientHeight, top - HEIGHT];
      if (top >= 0) scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), most);
      draw();
    },
    close: () => resizing.disconnect(),
  };
}

/** @param {GroupLine} line @param {(group: string) => void} toggle */
function groupLine({ key, depth, kind, title, count, cost, closed }, toggle) {
  const what = [
    kind === "agent" && h("span.badge.agent", t("Sub-agent")),
    h("span.clipped", { title }, plain(title)),
  ];
  const sums = h(
    "span.sums",
    t("{n} turn|{n} turns", { n: count }),
    cost !== null && ` · ${money(cost)}`,
  );
  const attributes = {
    "aria-expanded": !closed,
    tabindex: -1,
    style: { "--depth": Math.min(depth, 5) },
  };
  return button(
    `line.group.${kind}`,
    () => toggle(key),
    attributes,
    h("span.ordinal", icon("chevron")),
    h("span.what", what),
    sums,
  );
}

/** @param {TurnLine} line @param {Marks} marks @param {(turn: number) => void} select */
function turnLine({ turn, depth }, { missed, compacted, looping }, select) {
  const signs = [
    turn.retry_of && icon("retry", t("A retry of turn {n}", { n: turn.retry_of })),
    looping.has(turn.number) && icon("warning", t("Part of a loop")),
    compacted.has(turn.number) && icon("compact", t("Compaction")),
    missed.has(turn.number) && icon("bolt", t("Cache miss")),
  ];
  return button(
    `line.turn.${turn.state}.${turn.kind}`,
    () => select(turn.number),
    { tabindex: -1, "data-turn": turn.number, style: { "--depth": Math.min(depth, 5) } },
    h("span.ordinal", turn.number),
    h("span.what", summaryOf(turn), h("span.signs", signs)),
    h("span.number", short(turn.prompt_tokens)),
    h("span.number.cost", money(turn.cost_usd)),
    h("span.waterfall", h("span.span", h("i.waiting"), h("i.streaming"), h("i.tools"))),
  );
}

/** @param {Turn} turn */
function summaryOf(turn) {
  if (turn.state === "pending") return [h("span.pulse"), h("span.clipped", modelName(turn.model))];
  if (turn.state !== "complete") {
    const status = (turn.status ?? 0) >= 300 ? turn.status : stateName(turn.state);
    return [h("span.badge.bad", status), h("span.clipped", plain(turn.error ?? ""))];
  }
  const [tool, ...others] = turn.tools.split(" ");
  const text = turn.summary || (turn.protocol ? t("No text") : t("An API that tapd does not read"));
  return [
    (turn.kind === "side" || turn.kind === "compaction") && h("span.badge", kindName(turn.kind)),
    turn.cache_hit > 0 && h("span.badge.good", t("Cache hit")),
    tool &&
      h(
        "b.tool",
        { title: turn.tools },
        tool,
        others.length > 0 && h("small", ` +${others.length}`),
      ),
    h(
      tool ? "span.clipped.argument" : "span.clipped",
      { title: turn.summary },
      plain(tool ? withShortPaths(turn.summary) : text.replace(MARKUP, "")),
    ),
  ];
}

/** @param {Element} line @param {Span | undefined} span @param {number} zero @param {number} range */
function placeBar(line, span, zero, range) {
  const bar = line.querySelector(".span");
  if (!(span && bar instanceof HTMLElement && bar.parentElement)) return;
  const parts = [span.waiting, span.streaming, span.tools];
  const [waiting, streaming, tools] = parts.map(duration);
  bar.parentElement.title = `${t("Waiting")} ${waiting} · ${t("Streaming")} ${streaming} · ${t("Tools")} ${tools}`;
  bar.style.left = extent((span.start - zero) / range);
  bar.style.width = extent(lengthOf(span) / range);
  for (const [at, part] of bar.querySelectorAll("i").entries()) {
    part.style.flexGrow = String(
      parts[at] / (lengthOf(span) || 1) || Number(!at && !lengthOf(span)),
    );
  }
}
