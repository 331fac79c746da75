// What can be done to whole sessions, from the dashboard or from within one.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { download, post } from "../core/source.js";
import { openMenu } from "./controls.js";
import { attempt, confirmFirst, toast } from "./notices.js";

/** @param {string} session */
export function exportPage(session) {
  return save(session, "html");
}

/** @param {Element} anchor @param {string} session */
export function offerExports(anchor, session) {
  const formats = [
    ["html", "HTML", t("this page, in one file")],
    ["markdown", "Markdown", t("a transcript")],
    ["jsonl", "JSON Lines", t("every call in full")],
    ["har", "HAR", t("for browsers and proxies")],
  ];
  openMenu(
    anchor,
    formats.map(([format, name, use]) => [[name, h("small", use)], () => save(session, format)]),
  );
}

/** @param {string[]} sessions @param {() => unknown} then */
export function confirmDeletion(sessions, then) {
  const title = t("Delete this session?|Delete {n} sessions?", { n: sessions.length });
  const remove = attempt(async () => {
    const deleted = await post("delete", { sessions });
    toast(t("Deleted {n} session|Deleted {n} sessions", { n: deleted.length }));
    then();
  });
  confirmFirst(title, t("The recording is removed from disk, for good."), t("Delete"), remove);
}

/** @param {string} session @param {string} format */
async function save(session, format) {
  const note = toast(t("Exporting…"), 3600);
  await attempt(() => download(session, format))();
  note.remove();
}
