// The table of sessions, running ones first.

import { button, fill, h } from "../core/dom.js";
import { ago, baseName, duration, exact, modelName, moment, percent, short } from "../core/format.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { go, href } from "../core/route.js";
import { confirmDeletion, exportPage, offerExports } from "../shell/actions.js";
import { iconButton, meter } from "../shell/controls.js";
import { emptyState } from "../shell/notices.js";
import { cacheRatio, cost } from "../shell/totals.js";
import { plain } from "../text/plain.js";

/** @import { Session } from "../core/types.js" */

const PAGE = 100;

/** @returns {{name: string, label: string, by: (session: Session) => number}[]} */
function measures() {
  return [
    { name: "time", label: t("Time"), by: ({ started }) => started },
    { name: "turns", label: t("Turns"), by: ({ totals }) => totals.turns },
    { name: "tokens", label: t("Tokens"), by: ({ totals }) => totals.prompt_tokens + totals.output },
    { name: "cached", label: t("Cached"), by: ({ totals }) => cacheRatio(totals) ?? -1 },
    { name: "errors", label: t("Errors"), by: ({ totals }) => totals.errors },
    { name: "cost", label: t("Cost"), by: ({ totals }) => totals.cost_usd ?? -1 },
  ];
}

/** @param {() => unknown} reload */
export function sessionTable(reload) {
  /** @type {Session[]} */
  let sessions = [];
  /** @type {Set<string>} */
  const ticked = new Set();
  /** Rows that have not changed are kept, and with them the focus. @type {Map<string, Element>} */
  let rows = new Map();
  let [order, limit] = [measures()[0], PAGE];

  const all = tickBox(t("Select all"), (on) => {
    for (const { id, running } of sessions) tick(id, on && !running);
  });
  const sorters = measures().map((measure) => {
    const sort = () => {
      order = measure;
      draw();
    };
    return h(`th.number.${measure.name}`, button("", sort, measure.label, icon("down")));
  });
  const headings = [h("th.tick", all), h("th", t("Session")), h("th.agent", t("Agent")), sorters];
  const body = h("tbody");
  const table = h("table.sessions", h("thead", h("tr", headings, h("td.actions"))), body);
  const [footer, bulk] = [h("div"), h("div.bulk")];

  /** @param {string} id @param {boolean} on */
  function tick(id, on) {
    ticked[on ? "add" : "delete"](id);
    queueMicrotask(showTicks);
  }

  function showTicks() {
    const n = ticked.size;
    if (bulk.dataset.count === String(n)) return;
    bulk.dataset.count = String(n);
    all.checked = n > 0 && sessions.every(({ id, running }) => running || ticked.has(id));
    all.indeterminate = n > 0 && !all.checked;
    for (const box of body.querySelectorAll("input")) box.checked = ticked.has(box.value);
    const remove = button("plain.danger", () => confirmDeletion([...ticked], reload), icon("trash"), t("Delete"));
    fill(bulk, n > 0 && h("div", t("{n} selected", { n }), remove));
  }

  function draw() {
    sessions.sort((a, b) => Number(b.running) - Number(a.running) || order.by(b) - order.by(a));
    for (const cell of sorters) cell.ariaSort = cell.matches(`.${order.name}`) ? "descending" : null;
    const focused = focusedSession();
    rows = new Map(
      sessions.slice(0, limit).map((session) => {
        const key = JSON.stringify([session, ago(session.started)]);
        return [key, rows.get(key) ?? rowOf(session, ticked.has(session.id), tick, reload)];
      }),
    );
    arrange(body, [...rows.values()]);
    if (focused && !focusedSession()) {
      body
        .querySelector(`[data-session="${CSS.escape(focused.id)}"]`)
        ?.querySelector("a")
        ?.focus();
    }
    const more = () => {
      limit += 5 * PAGE;
      draw();
    };
    const rest = sessions.length - limit;
    const none = !sessions.length && emptyState("search", t("No session passes these filters"));
    fill(footer, none, rest > 0 && button("more", more, t("Show {n} more", { n: Math.min(rest, 5 * PAGE) })));
  }

  function focusedSession() {
    const id = document.activeElement?.closest("tr")?.dataset.session;
    return sessions.find((session) => session.id === id);
  }

  /** @param {(session: Session) => unknown} action */
  const onFocused = (action) => () => [focusedSession()].forEach((each) => void (each && action(each)));
  return {
    element: h("section.card.listing", bulk, table, footer),
    /** @param {Session[]} shown */
    show(shown) {
      sessions = [...shown];
      for (const id of ticked)
        tick(
          id,
          shown.some((session) => session.id === id),
        );
      draw();
    },
    shortcuts: [
      { keys: ["Enter"], does: t("Open the session"), run: onFocused(({ id }) => go({ session: id })) },
      {
        keys: ["x"],
        does: t("Select the session"),
        run: onFocused(({ id, running }) => tick(id, !running && !ticked.has(id))),
      },
      { keys: ["e"], does: t("Export as HTML"), run: onFocused(({ id }) => exportPage(id)) },
      {
        keys: ["Delete"],
        does: t("Delete the selected sessions"),
        run: () => ticked.size && confirmDeletion([...ticked], reload),
      },
    ],
  };
}

/** Make `rows` the children of `body`, moving as few as can be. @param {Element} body @param {Element[]} rows */
function arrange(body, rows) {
  const kept = new Set(rows);
  for (const row of [...body.children]) if (!kept.has(row)) row.remove();
  let next = body.firstElementChild;
  for (const row of rows) {
    if (row === next) next = row.nextElementSibling;
    else body.insertBefore(row, next);
  }
}

/** @param {string} label @param {(on: boolean) => void} change */
function tickBox(label, change) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", ariaLabel: label });
  box.onchange = () => change(box.checked);
  return box;
}

/**
 * @param {Session} session @param {boolean} checked
 * @param {(id: string, on: boolean) => void} tick @param {() => unknown} reload
 */
function rowOf(session, checked, tick, reload) {
  const { id, totals, running } = session;
  const box = Object.assign(
    tickBox(t("Select the session"), (on) => tick(id, on)),
    { value: id, checked },
  );
  const title = session.prompt ? plain(session.prompt) : h("span.faint", t("No prompt"));
  const project = h("span", { title: session.project }, baseName(session.project));
  const exporter = iconButton("download", t("Export"), () => offerExports(exporter, id));
  const remover = iconButton("trash", t("Delete"), () => confirmDeletion([id], reload));
  const ratio = cacheRatio(totals);
  /** @param {MouseEvent & {target: Element}} event */
  const onclick = ({ target }) => target.closest("a, button, .tick") || go({ session: id });
  return h(
    "tr",
    { "data-session": id, onclick },
    h("td.tick", running ? h("span.pulse", { role: "img", "aria-label": t("Running"), title: t("Running") }) : box),
    h(
      "td",
      h("a.opener", { href: href({ session: id }) }, title),
      h("small.dotted", session.project && project, h("span.id", id)),
    ),
    h("td.agent", h("span", session.client), h("small", session.models.map(modelName).join(", "))),
    h(
      "td.number.time",
      { title: moment(session.started) },
      running ? h("span.good", t("Running")) : ago(session.started),
      h("small", duration(1000 * (session.updated - session.started))),
    ),
    h("td.number.turns", exact(totals.turns)),
    h(
      "td.number.tokens",
      short(totals.prompt_tokens + totals.output),
      h("small", t("{count} out", { count: short(totals.output) })),
    ),
    h("td.number.cached", percent(ratio), ratio !== null && meter([["read", ratio]])),
    h("td.number.errors", totals.errors ? h("span.badge.bad", exact(totals.errors)) : h("span.faint", "0")),
    h("td.number.cost", cost(totals)),
    h("td.actions", exporter, !running && remover),
  );
}
