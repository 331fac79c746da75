// The keyboard. A shortcut carries its own line for the help sheet.

/**
 * @typedef {object} Shortcut
 * @property {string[]} keys
 * @property {string} does
 * @property {(key: string) => unknown} run
 */

const SCROLLING = ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End"];

/** @param {KeyboardEvent} event @param {Shortcut[]} shortcuts */
export function dispatchKey(event, shortcuts) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.defaultPrevented || !(target instanceof HTMLElement)) return;
  if (document.querySelector("dialog[open], :popover-open")) return;
  if (target.matches("input:not([type=checkbox]), select")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (SCROLLING.includes(key) && target.closest("[role=tabpanel]")) return;
  if (key === "Enter" && target.matches("a, button, summary")) return;
  const shortcut = shortcuts.find(({ keys }) => keys.includes(key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run(key);
}
