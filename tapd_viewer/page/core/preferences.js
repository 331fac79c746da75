// What the reader has chosen, kept across visits where the browser allows that.

import { option } from "./route.js";

/** @type {Map<string, string>} */
const chosen = new Map();

/** @param {string} name */
export function preference(name) {
  return chosen.get(name) ?? option(name) ?? stored((storage) => storage.getItem(`tapd.${name}`));
}

/** @param {string} name @param {string} value */
export function prefer(name, value) {
  chosen.set(name, value);
  stored((storage) => storage.setItem(`tapd.${name}`, value));
}

/** @template T @param {(storage: Storage) => T} use */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // a sandboxed frame has no storage
  }
}
