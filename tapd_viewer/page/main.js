// Starts the page, and keeps on it the screen that the address names.

import { fill, h } from "./core/dom.js";
import { chooseLanguage, t } from "./core/i18n.js";
import { dispatchKey } from "./core/keys.js";
import { connect } from "./core/live.js";
import { currentRoute } from "./core/route.js";
import { exported, signIn } from "./core/source.js";
import { dashboard } from "./dashboard/dashboard.js";
import { sessionScreen } from "./session/session.js";
import { applyAppearance, toggleTheme } from "./shell/appearance.js";
import { announce, showConnection, topBar } from "./shell/bar.js";
import { showHelp } from "./shell/help.js";

/** @import { News, Screen } from "./core/types.js" */

/** @type {Screen | undefined} */
let screen;
/** @type {string | undefined} */
let shown;

function shortcuts() {
  return [
    ...(screen?.shortcuts ?? []),
    { keys: ["t"], does: t("Switch the theme"), run: toggleTheme },
    { keys: ["?"], does: t("Show the keyboard shortcuts"), run: help },
  ];
}

function help() {
  showHelp(shortcuts());
}

function route() {
  const now = currentRoute();
  const session = exported ?? now.session;
  applyAppearance();
  if (!screen || session !== shown) {
    screen?.close?.();
    chooseLanguage();
    [shown, screen] = [session, session ? sessionScreen(session) : dashboard()];
    const bar = topBar(screen.bar, { help, redraw });
    fill(document.getElementById("app") ?? document.body, bar, h("main", screen.element));
  }
  screen.show({ ...now, session });
}

function redraw() {
  shown = undefined;
  route();
}

/** @param {News} news */
function hear(news) {
  const version = document.querySelector("meta[name=version]")?.getAttribute("content");
  if (news.type === "open" && news.version !== version) location.reload();
  if (news.type === "open" || news.type === "closed") showConnection(news.type === "open");
  if (news.type === "sessions") announce(news.running, shown);
  screen?.hear(news);
}

async function start() {
  await signIn();
  route();
  addEventListener("hashchange", () => signIn().then(route));
  addEventListener("keydown", (event) => dispatchKey(event, shortcuts()));
  if (!exported) connect(hear);
}

start();
