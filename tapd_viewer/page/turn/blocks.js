// Draws the blocks of a message: text, thinking, media, and what has no neutral form.

import { button, disclosure, fill, h, whenSeen } from "../core/dom.js";
import { bytes, short } from "../core/format.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { attempt, dialog } from "../shell/notices.js";
import { code } from "../text/code.js";
import { jsonTree } from "../text/json.js";
import { longText } from "../text/long.js";
import { markdown } from "../text/markdown.js";
import { firstSought, plain } from "../text/plain.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Block, Media, Opaque, Words } from "../core/types.js" */
/** @typedef {<B extends Block>(block: B) => Promise<B>} Whole fetches a clipped block in full */

const DRAWN_IMAGES = /^image\/(png|jpeg|gif|webp|avif|bmp|svg\+xml|\*)$/;

/**
 * @param {Words | Media | Opaque} block @param {Whole} whole
 * @param {{text: number, thinking?: number}} lines to show at first
 */
export function simpleBlock(block, whole, { text: lines, thinking = 12 }) {
  if (block.type === "media") return media(block, whole);
  if (block.type === "opaque") {
    const value = () => inFull(block, whole, (all) => jsonTree(all.value, 2));
    return disclosure(
      "block.aside",
      [h("code", block.name), h("span.clipped", plain(titleOf(block.value))), weight(block)],
      value,
    );
  }
  if (block.type === "thinking") {
    const text = block.text ? words(block, whole, thinking, markdown) : h("span", t("hidden by the provider"));
    return h("div.block.thinking", h("span.label", icon("thinking"), t("Thinking")), text);
  }
  if (block.injected === undefined) return h("div.block.text", words(block, whole, lines, markdown));
  const start = block.injected || block.text.slice(0, 400).replace(/^\s*(<system-reminder>|#+ )/, "");
  const summary = [h("span.badge", t("Injected")), h("span.clipped", plain(start)), weight(block)];
  return disclosure("block.aside", summary, () => words(block, whole, 200, markdown), firstSought(block.text) >= 0);
}

/** @param {Words} block @param {Whole} whole @param {number} lines @param {(text: string) => Element} draw */
export function words(block, whole, lines, draw = code) {
  return longText(block.text, draw, { lines, size: block.size, whole: async () => (await whole(block)).text });
}

/**
 * `draw` the block, or first offer to fetch it.
 * @template {Block} B
 * @param {B} block @param {Whole} whole @param {(block: B) => Child} draw
 */
export function inFull(block, whole, draw) {
  if (!block.size) return h("div", draw(block));
  const fetchAll = attempt(async () => fill(element, draw(await whole(block))));
  const element = h("div", button("more", fetchAll, t("Show all {size}", { size: bytes(block.size) })));
  return element;
}

/** @param {{tokens: number}} content */
export function weight({ tokens }) {
  return h("span.weight", { title: t("An estimate") }, t("{count} tokens", { count: `~${short(tokens)}` }));
}

/** @param {{cache_mark?: string}} content */
export function cacheMark({ cache_mark }) {
  return cache_mark ? h("div.cache-mark", t("Cache mark"), ` · ${cache_mark}`) : null;
}

/** @param {any} value */
function titleOf(value) {
  const title = [value?.title, value?.url, value?.stdout].find((each) => typeof each === "string");
  return title?.slice(0, 200) ?? "";
}

/** @param {Media} block @param {Whole} whole */
function media(block, whole) {
  const size = block.data && bytes(((block.size ?? block.data.length) * 3) / 4);
  const facts = [block.name, block.media_type, size, block.url, block.url && t("not loaded")];
  const caption = h(
    "span.dotted",
    facts.filter(Boolean).map((fact) => h("span", plain(fact))),
  );
  const element = h("figure.block.media", h("figcaption", icon("image"), caption));
  const show = (/** @type {Media} */ { data }) => {
    // A browser goes by the bytes, so any raster type will do for one that is not named.
    const src = `data:${block.media_type.replace("*", "png")};base64,${data}`;
    const alt = block.name || t("Image");
    const zoom = button(
      "picture",
      () => dialog(alt, h("img", { src, alt })),
      h("img", { src, alt, onerror: () => zoom.remove() }),
    );
    element.prepend(zoom);
  };
  if (block.data && DRAWN_IMAGES.test(block.media_type)) {
    if (block.size)
      whenSeen(
        element,
        attempt(() => whole(block).then(show)),
      );
    else show(block);
  }
  return element;
}
