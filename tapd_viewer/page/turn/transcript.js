// Draws messages so that each tool call has its result with it, in whatever order they are drawn.

import { append, disclosure, h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { code } from "../text/code.js";
import { jsonTree } from "../text/json.js";
import { longText } from "../text/long.js";
import { patch } from "../text/patch.js";
import { firstSought, plain } from "../text/plain.js";
import { cacheMark, inFull, simpleBlock, weight, words } from "./blocks.js";
import { roleName } from "./names.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Block, Call, Message, Result } from "../core/types.js" */
/** @import { Whole } from "./blocks.js" */

const COMMAND_KEYS = ["command", "cmd"];

export class Transcript {
  /** Calls with no result yet, by id. @type {Map<string, {card: Element, path: string}[]>} */
  #waiting = new Map();
  /** Results drawn before their call was. @type {Map<string, Element>} */
  #orphans = new Map();
  #whole;
  #lines;

  /** @param {Whole} whole @param {{text: number, thinking?: number, result: number}} lines how many to show at first */
  constructor(whole, lines) {
    this.#whole = whole;
    this.#lines = lines;
  }

  /** Neighbours of one role stand under one heading. @param {Message[]} messages @param {number} start the first's index */
  messages(messages, start = 0) {
    /** @type {HTMLElement[]} */
    const sections = [];
    messages.forEach(({ role, blocks }, index) => {
      const drawn = this.blocks(blocks, start + index);
      if (!drawn.length) return;
      const speaker = blocks.every(({ type }) => type === "tool_result") ? "tool" : role;
      if (sections.at(-1)?.dataset.role !== speaker) sections.push(message(speaker, roleName(speaker)));
      append(sections[sections.length - 1], drawn);
    });
    return sections;
  }

  /** @param {Block[]} blocks @param {number} [index] of their message, for links to point at */
  blocks(blocks, index) {
    return blocks.flatMap((block, place) => {
      const at = index === undefined ? undefined : `${index}.${place}`;
      const element = block.type === "tool_result" ? this.result(block, at) : this.#block(block);
      if (element && at && block.type !== "tool_result") element.dataset.at = at;
      return element ? [element, cacheMark(block)].filter((each) => each !== null) : [];
    });
  }

  /** @param {Call} call @param {boolean} open whether its input shows at first */
  call(call, open = true) {
    const badge = call.server && h("span.badge", t("run by the provider"));
    const title = [
      icon("tool"),
      h("b", plain(call.name)),
      badge,
      h("span.clipped.argument", plain(call.path || call.gist)),
    ];
    const input = () => inFull(call, this.#whole, inputOf);
    const isSought = firstSought(JSON.stringify(call.value)) >= 0;
    const card = h(
      "div.block.call",
      disclosure("input", title, input, (open && !saysAll(call)) || call.edits.length > 0 || isSought),
    );
    const orphan = this.#orphans.get(call.call);
    const outcome = orphan?.querySelector(".result");
    if (orphan && outcome) {
      card.append(outcome);
      (orphan.parentElement?.children.length === 2 ? orphan.parentElement : orphan).remove();
      this.#orphans.delete(call.call);
    } else this.#waiting.set(call.call, [...(this.#waiting.get(call.call) ?? []), { card, path: call.path }]);
    return card;
  }

  /**
   * Put a result with its call. Without one, it gets a card of its own, which is returned.
   * @param {Result} result @param {string} [at] @param {Child} [note]
   */
  result(result, at, note) {
    const call = this.#waiting.get(result.call)?.shift() ?? this.#waiting.get(result.name)?.shift();
    const draw = (/** @type {string} */ text) => code(text, result.is_error ? "" : call?.path);
    const content = result.blocks.map((block) =>
      block.type === "text" ? block.text && words(block, this.#whole, this.#lines.result, draw) : this.#block(block),
    );
    const label = h("div.label", result.is_error ? [icon("error"), t("Error")] : t("Result"), note, weight(result));
    const body = content.some(Boolean) ? content : h("p.faint", t("Empty"));
    const outcome = h(result.is_error ? "div.result.failed" : "div.result", { "data-at": at }, label, body);
    if (call) {
      call.card.append(outcome);
      call.card.after(...[cacheMark(result)].filter((each) => each !== null));
      return null;
    }
    const card = h(
      "div.block.call",
      h("div.unpaired", icon("tool"), h("code", plain(result.name || result.call))),
      outcome,
    );
    this.#orphans.set(result.call, card);
    return card;
  }

  /** @param {Block} block @returns {HTMLElement | null} */
  #block(block) {
    if (block.type === "tool_call") return this.call(block);
    if (block.type === "tool_result") return this.result(block);
    const isBlank = block.type === "text" && !block.text.trim();
    return isBlank ? null : simpleBlock(block, this.#whole, this.#lines);
  }
}

/** @param {string} role @param {Child} title @param {Child[]} content */
export function message(role, title, ...content) {
  return h("section.message", { "data-role": role }, h("h3", title), ...content);
}

/** Whether the call's title already shows all of its input. @param {Call} call */
function saysAll({ value, path, gist, size }) {
  const values = typeof value === "object" && value ? Object.values(value) : [value];
  return !size && values.length <= 1 && values.every((each) => each === (path || gist));
}

/** @param {Call} call */
function inputOf({ value, path, edits }) {
  if (edits.length) {
    const named = edits.map((edit, at) => [
      edit.path !== (edits[at - 1]?.path ?? path) && h("div.file", plain(edit.path)),
      patch(edit.pieces),
    ]);
    return [...named.flat(), disclosure("as-sent", t("Arguments"), () => jsonTree(value, 2))];
  }
  if (typeof value === "string") return longText(value, (text) => code(text, "js"), { lines: 20 });
  if (typeof value !== "object" || !value || Array.isArray(value)) return jsonTree(value, 2);
  const fields = Object.entries(value).map(([name, each]) => {
    const language = COMMAND_KEYS.includes(name) ? "sh" : each?.includes?.("\n") ? path : "";
    const drawn =
      typeof each === "string" ? longText(each, (text) => code(text, language), { lines: 16 }) : jsonTree(each, 2);
    return h("div", h("dt", plain(name)), h("dd", drawn));
  });
  return h("dl.fields", fields);
}
