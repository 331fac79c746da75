// The small controls that every screen uses.

import { button, debounced, extent, fill, h } from "../core/dom.js";
import { icon } from "../core/icons.js";

/** @import { Child } from "../core/dom.js" */
/** @import { IconName } from "../core/icons.js" */

/** @param {IconName} symbol @param {string} label @param {() => unknown} action */
export function iconButton(symbol, label, action) {
  return button("quiet", action, { title: label, "aria-label": label }, icon(symbol));
}

/** A drop-down list. @param {string} label @param {(value: string) => unknown} choose */
export function picker(label, choose) {
  const element = document.createElement("select");
  element.ariaLabel = label;
  element.onchange = () => choose(element.value);
  let shown = "";
  return {
    element,
    /** @param {string[][]} choices each value with its label @param {string} value */
    show(choices, value = "") {
      const all = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
      if (shown !== String(all)) {
        fill(
          element,
          all.map(([each, name]) => h("option", { value: each }, name)),
        );
      }
      shown = String(all);
      element.value = value;
      element.classList.toggle("narrowing", element.selectedIndex > 0);
    },
  };
}

/** @param {string} label @param {(text: string) => unknown} seek */
export function searchBox(label, seek) {
  const input = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: label,
    ariaLabel: label,
    spellcheck: false,
  });
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) input.blur();
  };
  input.oninput = debounced(() => seek(input.value.trim()), 150);
  return {
    element: h("div.search", icon("search"), input, h("kbd", { "aria-hidden": true }, "/")),
    focus: () => input.select(),
    show(text = "") {
      if (document.activeElement !== input) input.value = text;
    },
  };
}

/**
 * Buttons of which one is pressed.
 * @param {[string, Child][]} choices @param {string} chosen @param {(value: string) => unknown} choose
 */
export function segments(choices, chosen, choose) {
  const buttons = choices.map(([value, label]) => {
    const press = () => {
      for (const each of buttons) each.ariaPressed = String(each === own);
      choose(value);
    };
    /** @type {HTMLElement} */
    const own = button("", press, { "aria-pressed": value === chosen }, label);
    return own;
  });
  return h("div.segments", buttons);
}

/** Open a menu under `anchor`. @param {Element} anchor @param {[Child, () => unknown][]} items */
export function openMenu(anchor, items) {
  const buttons = items.map(([label, action]) => button("", action, { role: "menuitem" }, label));
  const { bottom, top, right } = anchor.getBoundingClientRect();
  const above = bottom + 36 * items.length > innerHeight;
  const style = {
    [above ? "bottom" : "top"]: `${above ? innerHeight - top + 4 : bottom + 4}px`,
    right: `${Math.max(4, innerWidth - right)}px`,
  };
  const menu = h("div.menu", { popover: "auto", role: "menu", style }, buttons);
  menu.onclick = () => menu.hidePopover();
  menu.ontoggle = () => menu.matches(":popover-open") || menu.remove();
  menu.onkeydown = ({ key, target }) => {
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[key];
    const at = buttons.indexOf(/** @type {HTMLElement} */ (target));
    if (step) buttons.at((at + step) % buttons.length)?.focus();
  };
  document.body.append(menu);
  menu.showPopover();
  buttons[0].focus();
}

/** A figure under its name. @param {string} label @param {Child} value */
export function figure(label, value, title = "") {
  return h("div.figure", { title: title || null }, h("dt", label), h("dd", value));
}

/** Shares of one bar. @param {[string, number][]} shares each class with its part of the whole */
export function meter(shares) {
  const parts = shares.filter(([, share]) => share > 0);
  const drawn = parts.map(([name, share]) => h(`i.${name}`, { style: { width: extent(share) } }));
  return h("span.meter", drawn);
}

/** @param {string} swatch its class @param {Child[]} label */
export function legend(swatch, ...label) {
  return h("span.legend", h(`i.swatch.${swatch}`), ...label);
}

/**
 * Give `chart` a tooltip that follows the pointer.
 * @param {HTMLElement} chart @param {(event: PointerEvent) => Child} describe
 */
export function withTooltip(chart, describe) {
  const tip = h("div.tooltip", { hidden: true });
  chart.addEventListener("pointermove", (event) => {
    const content = describe(event);
    tip.hidden = !content;
    fill(tip, content);
    chart.append(tip);
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  });
  chart.addEventListener("pointerleave", () => tip.remove());
  return chart;
}
