// The tabs of a turn.

import { t } from "../core/i18n.js";
import { contextQuery, contextTab } from "./context.js";
import { conversationQuery, conversationTab } from "./conversation.js";
import { diffQuery, diffTab } from "./diff.js";
import { gatewayTab } from "./gateway.js";
import { newsTab } from "./news.js";
import { parametersTab, systemTab, toolsTab } from "./prompt.js";
import { eventsTab, headersTab, rawTab, sideOf } from "./wire.js";

/** @import { Route } from "../core/route.js" */
/** @import { Query } from "../core/source.js" */
/** @import { Answers, Findings, LiveBlock, Turn, TurnNews } from "../core/types.js" */

/**
 * What a tab is drawn from.
 * @typedef {object} View
 * @property {string} session
 * @property {Turn} turn
 * @property {TurnNews} news
 * @property {Findings | undefined} findings
 * @property {Record<string, string>} options
 * @property {<N extends keyof Answers>(name: N, query?: Query) => Promise<Answers[N]>} ask
 * @property {import("./blocks.js").Whole} whole
 * @property {(place: Partial<Route>) => string} link
 *
 * A drawn tab. One with `update` follows a running turn in place.
 * @typedef {object} Sheet
 * @property {Element} element
 * @property {(blocks: LiveBlock[]) => void} [stream]
 * @property {(news: TurnNews, pending: boolean) => void} [update]
 *
 * @typedef {[name: keyof Answers, query?: Query]} Question
 *
 * @typedef {object} Tab
 * @property {string} name
 * @property {string} key
 * @property {string} label
 * @property {(view: View) => Sheet | Promise<Sheet>} draw
 * @property {(route: Route) => Question} [opens] what `draw` asks first, to be asked together with the news
 * @property {"readable" | "traced"} [needs]
 * @property {keyof TurnNews["counts"]} [counts]
 * @property {(view: View) => unknown} [awaits] what may come late, and has the tab drawn again
 */

/** @returns {Tab[]} */
export function allTabs() {
  return [
    { name: "new", key: "n", label: t("New"), draw: newsTab, needs: "readable" },
    {
      name: "conversation",
      key: "c",
      label: t("Conversation"),
      draw: conversationTab,
      opens: (route) => ["conversation", conversationQuery(route)],
      counts: "messages",
      needs: "readable",
    },
    {
      name: "diff",
      key: "d",
      label: t("Diff"),
      draw: diffTab,
      opens: (route) => ["diff", diffQuery(route)],
      needs: "readable",
    },
    {
      name: "context",
      key: "x",
      label: t("Context"),
      draw: contextTab,
      opens: (route) => ["context", contextQuery(route)],
      needs: "readable",
      awaits: ({ turn, findings }) => `${turn.state}/${!findings}`,
    },
    { name: "system", key: "s", label: t("System"), draw: systemTab, opens: () => ["system"], needs: "readable" },
    {
      name: "tools",
      key: "o",
      label: t("Tools"),
      draw: toolsTab,
      opens: () => ["tools"],
      counts: "tools",
      needs: "readable",
      awaits: ({ findings }) => !findings,
    },
    {
      name: "parameters",
      key: "p",
      label: t("Parameters"),
      draw: parametersTab,
      opens: () => ["parameters"],
      needs: "readable",
    },
    {
      name: "raw",
      key: "r",
      label: t("Raw"),
      draw: rawTab,
      opens: (route) => ["raw", sideOf(route)],
      awaits: ({ turn }) => turn.state,
    },
    {
      name: "headers",
      key: "h",
      label: t("Headers"),
      draw: headersTab,
      opens: (route) => ["headers", sideOf(route)],
      awaits: ({ turn }) => turn.state,
    },
    {
      name: "events",
      key: "v",
      label: t("Events"),
      draw: eventsTab,
      opens: (route) => ["events", sideOf(route)],
      awaits: ({ turn }) => turn.state,
    },
    { name: "gateway", key: "g", label: t("Gateway"), draw: gatewayTab, needs: "traced" },
  ];
}
