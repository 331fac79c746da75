// The left of a session's screen: its growth, and its turns or its findings.

import { fill, h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { amend } from "../core/route.js";
import { segments } from "../shell/controls.js";
import { attempt, errorState } from "../shell/notices.js";
import { filterBar, filterFor, turnsMatching } from "./filters.js";
import { countOf, findingsList } from "./findings.js";
import { growthChart } from "./growth.js";
import { turnList } from "./list.js";
import { outline } from "./outline.js";
import { timeline } from "./timeline.js";

/** @import { Turn } from "../core/types.js" */
/** @import { Line } from "./outline.js" */
/** @import { Recording } from "./recording.js" */

const PENDING_MS = 250; // how often the bar of a call in progress grows

/** @param {Recording} recording @param {(turn: number) => void} select */
export function sidebar(recording, select) {
  /** @type {Record<string, string>} */
  let options = {};
  /** @type {Line[]} */
  let lines = [];
  /** @type {Set<string>} */
  const closed = new Set();
  let found = { sought: "", turns: /** @type {Set<number> | undefined} */ (undefined) };
  let isSeeking = false;
  let findingsDrawn = "";

  const growth = growthChart(select);
  const filters = filterBar();
  const list = turnList({ select, toggle });
  const switcher = h("div.switcher");
  const findings = h("div.scroller");
  const ticking = setInterval(() => recording.turns.some((turn) => turn.state === "pending") && drawList(), PENDING_MS);

  /** @param {Turn} turn */
  function withinProject(turn) {
    const project = recording.session?.project ?? "";
    const isInside = project.length > 1 && turn.summary.includes(`${project}/`);
    return isInside ? { ...turn, summary: turn.summary.replaceAll(`${project}/`, "") } : turn;
  }

  function marks() {
    const { misses = [], compactions = [], loops = [] } = recording.findings ?? {};
    return {
      missed: new Set(misses.map(({ turn }) => turn)),
      compacted: new Set(compactions.map(({ turn }) => turn)),
      looping: new Set(loops.flatMap(({ turns }) => turns)),
    };
  }

  /** @param {string} group */
  function toggle(group) {
    if (!closed.delete(group)) closed.add(group);
    drawList();
  }

  function drawList() {
    const now = marks();
    lines = outline(
      recording.turns.map(withinProject),
      filterFor(options, options.q ? found.turns : undefined, now.missed),
      closed,
    );
    list.show(lines, timeline(recording.turns), now);
  }

  function drawFindings() {
    const state = JSON.stringify([options.side, recording.findings, String(recording.failure)]);
    if (state === findingsDrawn) return;
    findingsDrawn = state;
    const count = recording.findings ? countOf(recording.findings) : 0;
    const label = [t("Findings"), count > 0 && h("span.count", count)];
    fill(
      switcher,
      segments(
        [
          ["", t("Turns")],
          ["findings", label],
        ],
        options.side ?? "",
        (side) => amend({ side }),
      ),
    );
    const failure = recording.failure ? errorState(recording.failure) : null;
    fill(findings, recording.findings ? findingsList(recording.name, recording.findings) : failure);
    findings.hidden = !options.side;
    list.element.hidden = filters.element.hidden = Boolean(options.side);
  }

  /** One search at a time, and then another if the words or the session have changed. */
  const seek = attempt(async () => {
    const sought = `${recording.session?.size}/${options.q}`;
    if (!options.q || sought === found.sought || isSeeking) return;
    isSeeking = true;
    const search = turnsMatching(recording.name, recording.turns, options.q);
    found = {
      sought,
      turns: await search.finally(() => {
        isSeeking = false;
      }),
    };
    drawList();
    seek();
  });

  return {
    element: h(
      "section.sidebar",
      { "aria-label": t("Session") },
      growth.element,
      h("div.toolbar", switcher, filters.element),
      list.element,
      findings,
    ),
    /** @param {Record<string, string>} newOptions */
    show(newOptions) {
      options = newOptions;
      filters.show(recording.turns, options);
      growth.show(recording.turns, marks());
      drawFindings();
      drawList();
      seek();
    },
    /** @param {number} turn @param {boolean} reveal */
    select(turn, reveal) {
      growth.select(turn);
      if (reveal) list.select(turn);
    },
    /** The turns that are listed, from top to bottom. */
    listed: () => lines.flatMap((line) => ("turn" in line ? line.turn.number : [])),
    /** Fold all prompts, or else open all that is folded. */
    foldAll() {
      if (closed.size) closed.clear();
      else for (const line of lines) if (!("turn" in line)) closed.add(line.key);
      drawList();
    },
    focusFilter() {
      amend({ side: "" });
      setTimeout(filters.focus);
    },
    close() {
      clearInterval(ticking);
      list.close();
    },
  };
}
