// Markdown inside a line. Tags stay text, and an image becomes a link that nothing loads.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { MASK, plain } from "./plain.js";

// Every span has a greatest length, so that unclosed ones cost linear time.
const SPANS = new RegExp(
  [
    MASK.source,
    /\\(?<escaped>[`*[\]|])/.source,
    /``(?<quoted>[^\n]{1,500}?)``|`(?<code>[^`\n]{1,500})`/.source,
    /(?<image>!)?\[(?<label>[^[\]\n]{0,300})\]\((?<target>[^\s()]{1,2000})\)/.source,
    /(?<![\w/])\*\*(?<strong>[^\s*/][^\n]{0,500}?)(?<!\s)\*\*(?!\*)/.source,
    /(?<![\w*/])\*(?<em>[^\s*./][^*\n]{0,300}?)(?<!\s)\*(?![\w*])/.source,
    /(?<![\w/])_(?<low>[^\s_][^_\n]{0,300}?)(?<!\s)_(?!\w)/.source,
    /~~(?<del>[^~\n]{1,300})~~/.source,
    /(?<tag><\/?[A-Za-z][\w:-]{0,60}(?: [^<>\n]{0,200})?>)/.source,
  ].join("|"),
  "g",
);

/** @param {string} text @returns {(Node | string)[]} */
export function inline(text) {
  const drawn = [];
  let at = 0;
  for (const match of text.matchAll(SPANS)) {
    const span = draw(match.groups ?? {});
    if (!span) continue;
    drawn.push(plain(text.slice(at, match.index)), span);
    at = match.index + match[0].length;
  }
  return [...drawn, plain(text.slice(at))].flat();
}

/** @param {Record<string, string>} found */
function draw({ escaped, quoted, code, image, label, target, strong, em, low, del, tag }) {
  if (quoted ?? code) return h("code", plain(quoted ?? code));
  if (target) return link(label, target, Boolean(image));
  if (strong) return h("strong", inline(strong));
  if (em ?? low) return h("em", inline(em ?? low));
  if (del) return h("del", inline(del));
  return tag ? h("span.tag", plain(tag)) : escaped;
}

/** @param {string} label @param {string} target @param {boolean} isImage */
function link(label, target, isImage) {
  const shown = [isImage && icon("image", t("An image that was not loaded")), inline(label)];
  // The target is in plain sight: it is part of what was sent, and a label can lie.
  const address = label === target ? "" : h("span.faint", label && " ", "(", plain(target), ")");
  if (!label || !/^https?:\/\//i.test(target)) return h("span", shown, address);
  return h("span", h("a", { href: target, target: "_blank", rel: "noreferrer" }, shown), address);
}
