// What changed in a request, against its parent or any other turn.

import { button, disclosure, fill, h } from "../core/dom.js";
import { retold, t } from "../core/i18n.js";
import { prefer, preference } from "../core/preferences.js";
import { amend } from "../core/route.js";
import { exported } from "../core/source.js";
import { segments } from "../shell/controls.js";
import { emptyState, errorState } from "../shell/notices.js";
import { patch } from "../text/patch.js";
import { plain } from "../text/plain.js";
import { changeName, roleName } from "./names.js";

/** @import { Change, Comparison } from "../core/types.js" */
/** @import { Sheet, View } from "./tabs.js" */

const OPEN_CHANGES = 12;
const LISTED_CHANGES = 200;

/** @param {Pick<View, "options">} view */
export function diffQuery({ options }) {
  return { base: exported ? undefined : options.base, whole: options.whole };
}

/** @param {View} view @returns {Promise<Sheet>} */
export async function diffTab({ ask, options, turn }) {
  const query = diffQuery({ options });
  const answer = await ask("diff", query).catch(errorState);
  const base = query.base ?? String(turn.parent ?? "");
  const against = exported
    ? h("span.faint", base ? t("Against turn {n}, its parent", { n: Number(base) }) : t("This turn has no parent"))
    : basePicker(base, turn.parent);
  return {
    element: answer instanceof Element ? h("div", h("div.tab-tools", against), answer) : comparison(answer, against),
  };
}

/** @param {Comparison} answer @param {Element} lead what stands before the choice of layout */
export function comparison({ changes, noise, messages }, lead) {
  const body = h("div");

  function draw() {
    const split = (preference("diff") ?? (innerWidth > 1000 ? "split" : "inline")) === "split";
    const cards = (/** @type {Change[]} */ some) => {
      const rest = some.slice(LISTED_CHANGES);
      const more = button("more", () => more.replaceWith(...cards(rest)), t("Show {n} more", { n: rest.length }));
      /** @type {Element[]} */
      const drawn = some.slice(0, LISTED_CHANGES).map((change, at) => card(change, split, at < OPEN_CHANGES));
      return rest.length ? [...drawn, more] : drawn;
    };
    const [inMessages, before] = [true, false].map((is) =>
      changes.filter(({ section }) => (section === "messages") === is),
    );
    const same = t("{n} unchanged message|{n} unchanged messages", { n: messages.unchanged });
    const hidden = t("{n} change that is only noise|{n} changes that are only noise", { n: noise.length });
    const clipped = changes.some(({ pieces }) => pieces.some(({ omitted }) => omitted));
    fill(
      body,
      changes.length
        ? [...cards(before), messages.unchanged > 0 && h("p.rest", same), ...cards(inMessages)]
        : emptyState("check", t("The two requests say the same")),
      clipped && button("more", () => amend({ whole: "1" }), t("Show long texts in full")),
      noise.length > 0 && disclosure("as-sent", hidden, () => cards(noise)),
    );
    return split;
  }

  const tally = [...Map.groupBy(changes, ({ op }) => op)].map(([op, some]) =>
    h(`span.badge.${op}`, `${some.length} ${changeName(op)}`),
  );
  const layouts = segments(
    [
      ["inline", t("Inline")],
      ["split", t("Side by side")],
    ],
    draw() ? "split" : "inline",
    (layout) => {
      prefer("diff", layout);
      draw();
    },
  );
  return h("div", h("div.tab-tools", lead, h("span.tally", tally), layouts), body);
}

/** @param {string} base @param {number | null} parent */
function basePicker(base, parent) {
  const hint = t("A turn's number, or SESSION:N");
  const input = Object.assign(document.createElement("input"), {
    value: base,
    title: hint,
    placeholder: t("none"),
    size: Math.max(4, base.length),
  });
  input.onchange = () => amend({ base: input.value.trim() });
  const note =
    base === String(parent)
      ? h("span.faint", t("its parent"))
      : parent && button("link", () => amend({ base: "" }), t("Back to the parent"));
  return h("span.against", h("label", t("Against turn"), input), note);
}

/** @param {Change} change @param {boolean} split @param {boolean} open */
function card({ op, path, role, label, pieces, why }, split, open) {
  const about = [role && roleName(role), !path.endsWith(label) && retold(label), why && retold(why)];
  const summary = [
    h(`span.badge.${op}`, changeName(op)),
    h("code", plain(retold(path))),
    h("span.clipped.faint", plain(about.filter(Boolean).join(" · "))),
  ];
  const body = () =>
    pieces.length
      ? patch(pieces, { split: split && op === "edited" })
      : h("p.part-body.faint", t("Its text is the same."));
  return disclosure("part.change", summary, body, open && pieces.length > 0);
}
