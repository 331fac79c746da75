// The bar above every screen, with what it tells of the connection and of other runs.

import { fill, h } from "../core/dom.js";
import { baseName } from "../core/format.js";
import { language, languages, t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { prefer } from "../core/preferences.js";
import { amend, href } from "../core/route.js";
import { exported } from "../core/source.js";
import { toggleTheme } from "./appearance.js";
import { iconButton, picker } from "./controls.js";
import { toast } from "./notices.js";

/** @import { Session } from "../core/types.js" */

const connection = h("span.connection", { role: "status" });
const opened = Date.now() / 1000;
/** @type {Set<string>} */
const announced = new Set();

/** @param {Element} middle @param {{help: () => void, redraw: () => void}} actions */
export function topBar(middle, { help, redraw }) {
  const name = [h("span.logo", icon("logo")), h("span.name", "tapd")];
  const home = { href: href({}), title: t("All sessions"), "aria-label": `tapd: ${t("All sessions")}` };
  const tongue = picker(t("Language"), (tag) => {
    prefer("lang", tag);
    amend({ lang: "" });
    redraw();
  });
  tongue.show(languages(), language());
  const theme = iconButton("moon", t("Switch the theme"), toggleTheme);
  const keys = iconButton("help", t("Show the keyboard shortcuts"), help);
  return h(
    "header.bar",
    exported ? h("span.brand", name) : h("a.brand", home, name),
    middle,
    h("div.settings", connection, tongue.element, theme, keys),
  );
}

/** @param {boolean} isOpen */
export function showConnection(isOpen) {
  if (isOpen || !connection.textContent) fill(connection, !isOpen && t("Reconnecting…"));
}

/** Offer each run that begins while another session is read. @param {Session[]} running @param {string} [shown] */
export function announce(running, shown) {
  for (const { id, client, project, started } of running) {
    if (announced.has(id) || started < opened) continue;
    announced.add(id);
    if (!shown || shown === id) continue;
    const text = t("{client} is running in {project}", { client, project: baseName(project) });
    const link = h("a", { href: href({ session: id }), onclick: () => note.remove() }, t("Open"));
    const note = toast([h("span.pulse"), text, link, iconButton("close", t("Close"), () => note.remove())], 3600);
  }
}
