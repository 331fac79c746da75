// What stands before the messages: the system prompt, the tools and the parameters.

import { disclosure, fill, h } from "../core/dom.js";
import { short } from "../core/format.js";
import { t } from "../core/i18n.js";
import { prefer, preference } from "../core/preferences.js";
import { iconButton, segments } from "../shell/controls.js";
import { copying, emptyState } from "../shell/notices.js";
import { code } from "../text/code.js";
import { jsonTree } from "../text/json.js";
import { longText } from "../text/long.js";
import { markdown } from "../text/markdown.js";
import { firstSought, plain } from "../text/plain.js";
import { cacheMark, simpleBlock, weight, words } from "./blocks.js";

/** @import { Block, Tool } from "../core/types.js" */
/** @import { Sheet, View } from "./tabs.js" */

/** @param {View} view @returns {Promise<Sheet>} */
export async function systemTab({ ask, whole }) {
  const blocks = await ask("system");
  if (!blocks.length) return { element: emptyState("inbox", t("This request has no system prompt")) };
  const body = h("div");

  /** @param {Block} block @param {number} index */
  function section(block, index) {
    if (block.type === "tool_call" || block.type === "tool_result") return null;
    const isText = block.type === "text";
    const copy = isText && copying(async () => (block.size ? await whole(block) : block).text);
    const head = h(
      "div.part-head",
      h("code", `system[${index}]`),
      weight(block),
      copy && iconButton("copy", t("Copy"), copy),
    );
    const text = isText
      ? words(block, whole, 120, preference("system") ? code : markdown)
      : simpleBlock(block, whole, { text: 120 });
    return h("div", h("section.part", { "data-at": `${index}.0` }, head, h("div.part-body", text)), cacheMark(block));
  }

  const choose = (/** @type {string} */ form) => {
    prefer("system", form);
    fill(body, blocks.map(section));
  };
  fill(body, blocks.map(section));
  const forms = segments(
    [
      ["", t("Rendered")],
      ["source", t("Source")],
    ],
    preference("system") ?? "",
    choose,
  );
  return {
    element: h(
      "div",
      h("div.tab-tools", summary(t("{n} block|{n} blocks", { n: blocks.length }), blocks), forms),
      body,
    ),
  };
}

/** @param {View} view @returns {Promise<Sheet>} */
export async function toolsTab({ ask, options, findings }) {
  const tools = await ask("tools");
  if (!tools.length) return { element: emptyState("inbox", t("This request offers no tools")) };
  const unused = new Set(findings?.unused_tools.map(({ name }) => name));
  const rows = tools.map((tool, index) => {
    const at = `${index}.0`;
    const title = [
      h("b", plain(tool.name)),
      h("span.clipped.faint", plain(tool.description.slice(0, 200))),
      unused.has(tool.name) && h("span.badge", t("never called")),
      weight(tool),
    ];
    const pointed = options.at === at || options.tool_named === tool.name;
    const sought = firstSought(`${tool.name} ${tool.description}`) >= 0;
    const row = disclosure("tool-row", title, () => definitionOf(tool), pointed || sought);
    row.dataset.at = pointed ? (options.at ?? "pointed") : at;
    return h("div", row, cacheMark(tool));
  });
  return {
    element: h(
      "div",
      h("div.tab-tools", summary(t("{n} tool|{n} tools", { n: tools.length }), tools)),
      h("div.part", rows),
    ),
  };
}

/** @param {View} view @returns {Promise<Sheet>} */
export async function parametersTab({ ask }) {
  const rows = Object.entries(await ask("parameters")).map(([name, value]) =>
    h("div", h("dt", plain(name)), h("dd", jsonTree(value, 3))),
  );
  return { element: h("div.part", h("dl.fields.ruled", rows)) };
}

/** @param {string} count @param {{tokens: number}[]} parts */
function summary(count, parts) {
  const tokens = short(parts.reduce((sum, part) => sum + part.tokens, 0));
  return h("span.faint.dotted", h("span", count), h("span", t("{count} tokens", { count: `~${tokens}` })));
}

/** @param {Tool} tool */
function definitionOf({ description, schema, definition }) {
  const required = Array.isArray(schema?.required) ? schema.required : [];
  const parameters = Object.entries(schema?.properties ?? {}).map(([name, about]) => {
    const kind = Array.isArray(about?.enum)
      ? about.enum.map((/** @type {unknown} */ each) => JSON.stringify(each)).join(" | ")
      : about?.type;
    const facts = h(
      "div",
      h("code.faint", plain(String(kind ?? ""))),
      required.includes(name) && h("span.badge", t("required")),
    );
    return h(
      "div",
      h("dt", plain(name)),
      h("dd", facts, typeof about?.description === "string" && markdown(about.description)),
    );
  });
  return h(
    "div.part-body",
    description && longText(description, markdown, { lines: 30 }),
    parameters.length > 0 && h("dl.fields.ruled", parameters),
    disclosure("as-sent", t("Definition"), () => jsonTree(definition, 3), !description),
  );
}
