// The handle between the list of turns and the turn that is open.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { prefer, preference } from "../core/preferences.js";

const [LEAST, USUAL, MOST] = [20, 43, 75]; // percent of the width

/** @param {HTMLElement} panes */
export function splitter(panes) {
  const range = { "aria-valuemin": LEAST, "aria-valuemax": MOST, "aria-orientation": "vertical" };
  const handle = h("div.splitter", { role: "separator", tabindex: 0, "aria-label": t("Width of the list") }, range);

  /** @param {number} percent */
  function place(percent) {
    const held = Math.min(MOST, Math.max(LEAST, percent)).toFixed(1);
    panes.style.setProperty("--split", `${held}%`);
    handle.ariaValueNow = held;
    prefer("split", held);
  }

  handle.onpointerdown = (event) => {
    event.preventDefault();
    handle.setPointerCapture(event.pointerId);
  };
  handle.onpointermove = ({ pointerId, clientX }) => {
    if (handle.hasPointerCapture(pointerId)) place((100 * clientX) / panes.clientWidth);
  };
  handle.ondblclick = () => place(USUAL);
  handle.onkeydown = (event) => {
    const step = { ArrowLeft: -3, ArrowRight: 3 }[event.key];
    if (!step) return;
    event.preventDefault();
    place(Number(handle.ariaValueNow) + step);
  };
  place(Number(preference("split")) || USUAL);
  return handle;
}
