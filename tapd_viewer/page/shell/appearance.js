// The theme, and the switches by which another page embeds an export.

import { prefer, preference } from "../core/preferences.js";
import { amend, option } from "../core/route.js";

const PARTS = ["hideHeader", "hideHistory", "hideControls"];

export function applyAppearance() {
  const { dataset } = document.documentElement;
  dataset.theme = preference("theme") ?? "";
  const embedded = isOn("embed") || isOn("iframe");
  dataset.embed = embedded ? ["embed", ...PARTS.filter(isOn)].join(" ") : "";
  dataset.density = (embedded && option("density")) || "";
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  prefer("theme", (preference("theme") ?? system) === "dark" ? "light" : "dark");
  amend({ theme: "" });
  applyAppearance();
}

/** @param {string} name */
function isOn(name) {
  return ["1", "true", ""].includes(option(name) ?? "off");
}
