// The tab that a turn opens on: what came in, and the reply, which may still be streaming.

import { append, h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { morph } from "../core/morph.js";
import { code } from "../text/code.js";
import { plain } from "../text/plain.js";
import { roleName } from "./names.js";
import { message, Transcript } from "./transcript.js";

/** @import { Block, LiveBlock, TurnNews } from "../core/types.js" */
/** @import { Sheet, View } from "./tabs.js" */

const REPLY_LINES = 2000;
const LAST_BLOCKS = 40; // a resumed session's first turn brings its whole history

/** @param {View} view @returns {Sheet} */
export function newsTab(view) {
  const reply = h("div.blocks");
  // What streams in before the reader's eyes is not folded away afterwards.
  const thinking = view.turn.state === "pending" ? REPLY_LINES : undefined;
  const replies = new Transcript(view.whole, { text: REPLY_LINES, thinking, result: 6 });
  let [isFinal, isAnswered] = [false, false];

  /** @param {LiveBlock[]} blocks @param {boolean} going */
  function stream(blocks, going = true) {
    if (isFinal) return;
    const drawn = blocks.flatMap(({ kind, name, text }) =>
      kind === "tool_input"
        ? h(
            "div.block.call.live",
            h("div.unpaired", icon("tool"), h("b", plain(name))),
            code(text.slice(-4000), "json"),
          )
        : replies.blocks([/** @type {Block} */ ({ type: kind, text, tokens: 0 })]),
    );
    const status = going && h("p.typing", h("span.pulse"), blocks.length ? t("Streaming") : t("Waiting for the model"));
    morph(reply, h("div", drawn, status));
  }

  /** @param {TurnNews} news @param {boolean} pending */
  function update(news, pending) {
    if (pending || news.live.length) return stream(news.live, pending);
    if (!isFinal) {
      const drawn = replies.blocks(news.reply);
      morph(reply, h("div", drawn.length ? drawn : h("p.faint", t("There is no content in the reply."))));
    }
    isFinal = true;
    if (isAnswered || !news.following) return;
    isAnswered = true;
    const { following } = news;
    const source = () => h("a", { href: view.link({ turn: following }) }, t("sent in turn {n}", { n: following }));
    for (const result of news.results) replies.result(result, undefined, source());
  }

  update(view.news, view.turn.state === "pending");
  const element = h("div.transcript", incoming(view), message("assistant", t("Reply"), reply));
  return { element, stream, update };
}

/** @param {View} view */
function incoming({ news, whole, link }) {
  const transcript = new Transcript(whole, { text: 24, result: 13 });
  const answered = new Set(
    news.incoming.flatMap(({ blocks }) =>
      blocks.flatMap((block) => (block.type === "tool_result" ? [block.call, block.name] : [])),
    ),
  );
  const skipped = Math.max(0, news.incoming.length - LAST_BLOCKS);
  const results = message("tool", t("Tool results"));
  for (const call of skipped ? [] : news.called) {
    if (call.type === "tool_call" && answered.has(call.call)) append(results, transcript.call(call, false));
  }
  const sections = transcript.messages(news.incoming.slice(skipped));
  const earlier = t("{n} earlier block is in the conversation|{n} earlier blocks are in the conversation", {
    n: skipped,
  });
  const nothing = message("user", roleName("user"), h("p.faint", t("No message is new in this turn.")));
  return [
    skipped > 0 && h("a.more", { href: link({ tab: "conversation" }) }, earlier),
    results.children.length > 1 && results,
    ...(news.incoming.length ? sections : [nothing]),
  ];
}
