// The dashboard: all sessions, what they cost, and a search of all that was said in them.

import { fill, h } from "../core/dom.js";
import { baseName, exact, modelName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { watch } from "../core/live.js";
import { amend } from "../core/route.js";
import { ask } from "../core/source.js";
import { figure, picker, searchBox } from "../shell/controls.js";
import { emptyState, errorState } from "../shell/notices.js";
import { figuresOf, sumOf } from "../shell/totals.js";
import { searchResults } from "./search.js";
import { dayOf, spendChart } from "./spend.js";
import { sessionTable } from "./table.js";

/** @import { Answers, Screen, Session } from "../core/types.js" */

const RELOAD_MS = 700;

/** @returns {Screen} */
export function dashboard() {
  /** @type {Answers["sessions"] | undefined} */
  let history;
  /** @type {Record<string, string>} */
  let options = {};
  let reloading = 0;

  const search = searchBox(t("Search all history"), (q) => amend({ q }));
  const [agent, project, model, status, days] = [
    ["agent", t("Agent")],
    ["project", t("Project")],
    ["model", t("Model")],
    ["status", t("Status")],
    ["days", t("Period")],
  ].map(([name, label]) => picker(label, (value) => amend({ [name]: value })));
  const pickers = [agent, project, model, status, days].map((each) => each.element);
  const overview = h("section.card.overview");
  const table = sessionTable(load);
  const results = searchResults();
  const head = h("div.dashboard-head", h("h1", t("Sessions")), h("div.filters", pickers));
  const page = h("div.dashboard");
  const element = h("div.scroller", page);

  async function load() {
    try {
      history = await ask("sessions");
      draw();
    } catch (error) {
      if (!history) fill(page, errorState(error));
    }
  }

  function draw() {
    if (!history) return;
    const { sessions, spend } = history;
    if (!sessions.length) return fill(page, firstSteps());
    if (options.q) {
      results.show(options.q, sessions);
      if (!results.element.isConnected) fill(page, results.element);
      return;
    }
    showFilters(sessions);
    const chosen = sessions.filter((session) => passes(session, options));
    const ids = new Set(chosen.map(({ id }) => id));
    const first = options.days ? dayOf(1 - Number(options.days)) : "";
    const spent = spend.filter(
      (each) => ids.has(each.session) && each.day >= first && each.model === (options.model || each.model),
    );
    const figures = [figure(t("Sessions"), exact(chosen.length)), ...figuresOf(sumOf(spent))];
    fill(overview, h("dl.figures.large", figures), spendChart(spent, Number(options.days)));
    table.show(chosen);
    if (!head.isConnected) fill(page, head, overview, table.element);
  }

  /** @param {Session[]} sessions */
  function showFilters(sessions) {
    /** @param {string} all @param {string[]} values */
    const choices = (all, values, name = (/** @type {string} */ value) => value) => [
      ["", all],
      ...[...new Set(values)]
        .filter(Boolean)
        .sort()
        .map((value) => [value, name(value)]),
    ];
    const lastDays = (/** @type {string} */ n) => t("Today|Last {n} days", { n: Number(n) });
    agent.show(
      choices(
        t("All agents"),
        sessions.map((each) => each.client),
      ),
      options.agent,
    );
    project.show(
      choices(
        t("All projects"),
        sessions.map((each) => each.project),
        baseName,
      ),
      options.project,
    );
    model.show(
      choices(
        t("All models"),
        sessions.flatMap((each) => each.models),
        modelName,
      ),
      options.model,
    );
    const states = [
      ["", t("Any status")],
      ["running", t("Running")],
      ["errors", t("With errors")],
    ];
    status.show(states, options.status);
    days.show([["", t("All time")], ...["1", "7", "30", "90"].map((n) => [n, lastDays(n)])], options.days);
  }

  document.title = "tapd";
  watch(() => ({}));
  load();
  return {
    element,
    bar: h("div.bar-middle.centred", search.element),
    shortcuts: [
      { keys: ["j", "ArrowDown"], does: t("Next in the list"), run: () => step(page, 1) },
      { keys: ["k", "ArrowUp"], does: t("Previous in the list"), run: () => step(page, -1) },
      { keys: ["/"], does: t("Search all history"), run: search.focus },
      ...table.shortcuts,
      { keys: ["Escape"], does: t("End the search"), run: () => amend({ q: "" }) },
    ],
    show(route) {
      options = route.options;
      search.show(options.q);
      draw();
    },
    hear({ type }) {
      if (type !== "sessions") return;
      reloading ||= setTimeout(() => {
        reloading = 0;
        load();
      }, RELOAD_MS);
    },
    close: () => clearTimeout(reloading),
  };
}

/** @param {Session} session @param {Record<string, string>} options */
function passes(session, { agent, project, model, status, days }) {
  return (
    (!agent || session.client === agent) &&
    (!project || session.project === project) &&
    (!model || session.models.includes(model)) &&
    (status !== "running" || session.running) &&
    (status !== "errors" || session.totals.errors > 0) &&
    (!days || dayOf(0, new Date(session.updated * 1000)) >= dayOf(1 - Number(days)))
  );
}

/** Move the focus along the list that is shown. @param {Element} page @param {number} by */
function step(page, by) {
  const links = /** @type {HTMLElement[]} */ ([...page.querySelectorAll("a.opener")]);
  const at = links.findIndex((link) => link.closest("tr, li")?.contains(document.activeElement));
  links[Math.max(0, at + by)]?.focus();
}

function firstSteps() {
  const ways = [
    ["tapd -- claude", t("Record an agent")],
    ["tapd demo", t("Try it without a key")],
    ["tapd import FILE", t("Read another tool's traces")],
  ];
  const list = ways.map(([command, does]) => h("div", h("dt", h("code", command)), h("dd", does)));
  const hint = t("A session appears here as soon as its first call is sent.");
  return emptyState("inbox", t("Nothing is recorded yet"), hint, h("dl.first-steps", list));
}
