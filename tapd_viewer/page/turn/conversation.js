// The whole conversation, fetched and drawn a stretch at a time as it is read.

import { button, h, whenSeen } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { icon } from "../core/icons.js";
import { attempt } from "../shell/notices.js";
import { message, Transcript } from "./transcript.js";

/** @import { Sheet, View } from "./tabs.js" */

const STRETCH = 10; // messages
const LEAD = 4; // before one that is pointed at, so that a result has its call

/** The stretch that is shown first. @param {Pick<View, "options">} view @param {number} total */
export function conversationQuery({ options }, total = Number.POSITIVE_INFINITY) {
  const pointed = Math.min(total, Number.parseInt(options.at, 10) || 0);
  const start = Math.max(0, pointed - LEAD);
  return { start, end: start + STRETCH };
}

/** @param {View} view @returns {Promise<Sheet>} */
export async function conversationTab(view) {
  const total = view.news.counts.messages;
  const transcript = new Transcript(view.whole, { text: 30, result: 8 });

  /** @param {number} start @param {number} end */
  async function stretch(start, end) {
    const answer = await view.ask("conversation", { start, end });
    return transcript.messages(answer.messages.slice(start - answer.start, end - answer.start), start);
  }

  /** @param {number} end @returns {Element[]} */
  function before(end) {
    const start = Math.max(0, end - 2 * STRETCH);
    const load = attempt(async () => opener.replaceWith(...before(start), ...(await stretch(start, end))));
    const opener = button("more", load, t("{n} earlier message|{n} earlier messages", { n: end }));
    return end ? [opener] : [];
  }

  /** @param {number} start @returns {Element[]} */
  function after(start) {
    if (start >= total) {
      return view.news.reply.length ? [message("assistant", t("Reply"), transcript.blocks(view.news.reply))] : [];
    }
    const rest = h("p.rest", t("{n} more message|{n} more messages", { n: total - start }));
    whenSeen(
      rest,
      attempt(async () => rest.replaceWith(...(await stretch(start, start + STRETCH)), ...after(start + STRETCH))),
    );
    return [rest];
  }

  const { start } = conversationQuery(view, total);
  const drawn = [...before(start), ...(await stretch(start, start + STRETCH)), ...after(start + STRETCH)];
  const end = h(
    "a.plain",
    { href: view.link({ options: { at: `${total - 1}.0` } }) },
    icon("follow"),
    t("Go to the end"),
  );
  const tools =
    total > STRETCH && h("div.tab-tools", h("span.faint", t("{n} message|{n} messages", { n: total })), end);
  return { element: h("div.transcript", tools, drawn) };
}
