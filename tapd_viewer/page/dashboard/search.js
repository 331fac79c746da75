// What a search of all history found, by session.

import { button, fill, h } from "../core/dom.js";
import { ago, baseName } from "../core/format.js";
import { t } from "../core/i18n.js";
import { href } from "../core/route.js";
import { ask } from "../core/source.js";
import { emptyState, errorState } from "../shell/notices.js";
import { plain } from "../text/plain.js";
import { roleName } from "../turn/names.js";

/** @import { Hit, Session } from "../core/types.js" */

const PAGE = 50;

export function searchResults() {
  const element = h("section.results");
  let asked = "";

  /** @param {string} q @param {Session[]} sessions @param {number} limit */
  async function seek(q, sessions, limit) {
    const hits = await ask("hits", { q, limit: limit + 1 }).catch(errorState);
    if (q !== asked) return;
    if (hits instanceof Element) return fill(element, hits);
    if (!hits.length) {
      const hint = t("Every word must stand in one prompt, reply or tool call.");
      return fill(element, emptyState("search", t("Nothing matches “{text}”", { text: q }), hint));
    }
    const title =
      hits.length > limit ? t("The newest {n} matches", { n: limit }) : t("{n} match|{n} matches", { n: hits.length });
    const groups = [...Map.groupBy(hits.slice(0, limit), (hit) => hit.session)].map(([id, found]) =>
      h(
        "div.card.hits",
        heading(
          sessions.find((each) => each.id === id),
          id,
        ),
        h(
          "ul",
          found.map((hit) => line(hit, q)),
        ),
      ),
    );
    const more =
      hits.length > limit && button("more", () => seek(q, sessions, 2 * limit), t("Show {n} more", { n: limit }));
    fill(element, h("div.dashboard-head", h("h1", title)), groups, more);
  }

  return {
    element,
    /** @param {string} q @param {Session[]} sessions */
    show(q, sessions) {
      if (q === asked && element.isConnected) return;
      asked = q;
      seek(q, sessions, PAGE);
    },
  };
}

/** @param {Session | undefined} session @param {string} id */
function heading(session, id) {
  const facts = session ? [session.client, baseName(session.project), ago(session.started)] : [];
  const about = h(
    "small.dotted",
    facts.filter(Boolean).map((fact) => h("span", fact)),
  );
  return h("h2", h("span.clipped", session?.prompt || id), about);
}

/** @param {Hit} hit @param {string} q */
function line({ session, turn, role, tab, snippet }, q) {
  const place = h("span.place", h("b", t("Turn {n}", { n: turn })), roleName(role));
  const address = href({ session, turn, tab, options: { q } });
  return h("li", h("a.opener", { href: address }, place, h("span.snippet", plain(snippet))));
}
