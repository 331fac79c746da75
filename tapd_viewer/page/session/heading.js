// A session's part of the top bar: whose it is, its totals, and what can be done to it.

import { button, fill, h } from "../core/dom.js";
import { baseName, duration, moment } from "../core/format.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { go } from "../core/route.js";
import { exported } from "../core/source.js";
import { confirmDeletion, offerExports } from "../shell/actions.js";
import { figure, iconButton } from "../shell/controls.js";
import { figuresOf } from "../shell/totals.js";

/** @import { Session } from "../core/types.js" */

/** @param {string} id @param {() => void} toggleFollowing */
export function sessionHeading(id, toggleFollowing) {
  const identity = h("h1.identity", h("span.id", id));
  const totals = h("dl.figures");
  const follower = button(
    "plain.follow",
    toggleFollowing,
    { title: t("Follow the newest turn") },
    h("span.pulse"),
    h("span", t("Follow")),
  );
  const exporter = button(
    "plain",
    () => offerExports(exporter, id),
    { "aria-label": t("Export") },
    icon("download"),
    h("span", t("Export")),
  );
  const remover = iconButton("trash", t("Delete"), () => confirmDeletion([id], () => go({})));
  const actions = h("div.actions", { hidden: true }, follower, exporter, remover);
  return {
    element: h("div.bar-middle", identity, totals, !exported && actions),
    /** @param {Session} session */
    show(session) {
      const project = baseName(session.project);
      const about = [session.project, session.mode, moment(session.started)].filter(Boolean).join(" · ");
      document.title = `${[session.client, project].filter(Boolean).join(" · ")} – tapd`;
      identity.title = about;
      fill(identity, h("b", session.client), project && h("span.clipped", project), h("span.id", id));
      fill(totals, figure(t("Time"), duration(1000 * (session.updated - session.started))), figuresOf(session.totals));
      actions.hidden = false;
      follower.hidden = !session.running;
      remover.hidden = session.running;
    },
    /** @param {boolean} following */
    follow(following) {
      follower.ariaPressed = String(following);
    },
  };
}
