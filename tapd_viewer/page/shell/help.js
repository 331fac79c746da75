// The sheet of keyboard shortcuts.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { dialog } from "./notices.js";

/** @type {Record<string, string>} */
const CAPS = {
  ArrowDown: "↓",
  ArrowUp: "↑",
  ArrowLeft: "←",
  ArrowRight: "→",
  Escape: "Esc",
  PageDown: "PgDn",
  PageUp: "PgUp",
};

/** @param {import("../core/keys.js").Shortcut[]} shortcuts */
export function showHelp(shortcuts) {
  const lines = shortcuts.map(({ keys, does }) =>
    h(
      "div",
      h("dt", does),
      h(
        "dd",
        keys.map((key) => h("kbd", CAPS[key] ?? key)),
      ),
    ),
  );
  dialog(t("Keyboard shortcuts"), h("dl.shortcuts", lines));
}
