// The row of a turn's tabs.

import { fill, h } from "../core/dom.js";
import { short } from "../core/format.js";
import { t } from "../core/i18n.js";

/** @import { Tab, View } from "./tabs.js" */

/** @param {Tab[]} tabs */
export function tabStrip(tabs) {
  const entries = tabs.map((tab) => {
    const count = h("span.count");
    const link = h("a", { role: "tab", title: `${tab.label} (${tab.key})`, hidden: true }, tab.label, count);
    return { tab, link, count };
  });
  const element = h(
    "div.tabs",
    { role: "tablist", "aria-label": t("Parts of the turn") },
    entries.map(({ link }) => link),
  );
  let chosen = entries[0];

  return {
    element,
    /** @param {Tab[]} offered @param {Tab} open @param {View} view */
    show(offered, open, { news, link: linkTo }) {
      for (const { tab, link, count } of entries) {
        const n = tab.counts && news.counts[tab.counts];
        fill(count, n ? short(n) : null);
        link.setAttribute("href", linkTo({ tab: tab.name }));
        Object.assign(link, {
          hidden: !offered.includes(tab),
          ariaSelected: String(tab === open),
          tabIndex: tab === open ? 0 : -1,
        });
      }
      if (chosen.tab === open) return;
      chosen = entries[tabs.indexOf(open)];
      if (element.contains(document.activeElement)) chosen.link.focus();
      element.scrollLeft = chosen.link.offsetLeft - (element.clientWidth - chosen.link.offsetWidth) / 2;
    },
    /** The name of the tab that is `by` places from the open one. @param {number} by */
    neighbour(by) {
      const offered = entries.filter(({ link }) => !link.hidden);
      return offered.at((offered.indexOf(chosen) + by) % offered.length)?.tab.name;
    },
  };
}
