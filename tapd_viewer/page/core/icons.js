// Icons: strokes on a 16 by 16 grid.

import { svg } from "./dom.js";

const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";
const PATHS = {
  agent: "M4 2v6.5a3 3 0 0 0 3 3h6M10.5 9l2.5 2.5-2.5 2.5",
  back: "M10 3 5 8l5 5",
  bolt: "M9 1.5 3.5 9H8l-1 5.5L12.5 7H8z",
  check: "m3 8.5 3.2 3L13 4.5",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  close: "m4 4 8 8M12 4l-8 8",
  compact: "M2.5 8h11M8 1.5v4M6 3.7l2 2 2-2M8 14.5v-4M6 12.3l2-2 2 2",
  copy: "M6 5.5h7.5V14H6zM10.5 5.5V2H3v8.5h3",
  down: "m3.5 6 4.5 4.5L12.5 6",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  error: `${CIRCLE}M8 4.8v3.7M8 11.1v.1`,
  follow: "M8 2v8.5M4.5 7.2 8 10.7l3.5-3.5M3.5 14h9",
  help: `${CIRCLE}M6.2 6.4a1.85 1.85 0 1 1 2.6 1.7c-.5.25-.8.6-.8 1.1M8 11.3v.1`,
  image: "M2 3h12v10H2zM2 11l3.5-3.5 3 3 2-2L14 12",
  inbox: "M2 9.5 4 3h8l2 6.5V13H2zM2 9.5h3.5l1 1.5h3l1-1.5H14",
  lock: "M3.5 7h9v7h-9zM5.5 7V4.7a2.5 2.5 0 0 1 5 0V7",
  logo: "M1 5h14M8 5v5M8 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  moon: "M13.5 9.5a5.8 5.8 0 0 1-7-7 5.8 5.8 0 1 0 7 7z",
  prompt: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  retry: "M13 8a5 5 0 1 1-1.6-3.7L13 5.8M13 2.5v3.3H9.7",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.4 10.4 14 14",
  sun: "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1.1 1.1M11.9 11.9 13 13M3 13l1.1-1.1M11.9 4.1 13 3",
  thinking: "M6 12h4M6.5 14.3h3M6 12v-1.7a4.4 4.4 0 1 1 4 0V12",
  tool: "M13.6 4.4a3.6 3.6 0 0 1-4.7 4.5l-4.4 4.5a1.4 1.4 0 0 1-2-2l4.6-4.3a3.6 3.6 0 0 1 4.5-4.7L9.5 4.6l.3 1.6 1.6.3z",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9.5h6.8l.6-9.5",
  up: "M3.5 10 8 5.5l4.5 4.5",
  warning: "M8 2 1.5 13.5h13zM8 6.5v3.2M8 11.6v.1",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name @param {string} [label] for an icon that stands alone */
export function icon(name, label) {
  const meaning = label ? { role: "img", "aria-label": label } : { "aria-hidden": true };
  const drawing = [label && svg("title", label), svg("path", { d: PATHS[name] })];
  return svg(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16" }, meaning, drawing);
}
