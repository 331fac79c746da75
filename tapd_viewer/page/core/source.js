// Where answers come from: the viewer's API or, in an export, the file itself.

import { h } from "./dom.js";
import { t } from "./i18n.js";
import { askLive } from "./live.js";
import { openPack } from "./packed.js";
import { prefer, preference } from "./preferences.js";
import { amend, option } from "./route.js";

/** @import { Answers } from "./types.js" */
/** @typedef {Record<string, string | number | undefined>} Query */

/** The session that this file was exported from; undefined where the page is served. */
export const exported = document.getElementById("answers")?.dataset.session;

/** @type {Map<string, ReturnType<typeof openPack>>} */
const packs = new Map();

let signedInWith = "";

export class Refusal extends Error {
  /** @param {number} status 0 where the viewer cannot be reached @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Have the token in the address, so that every address is a link that works. */
export async function signIn() {
  if (exported) return;
  const ticket = option("ticket");
  const redeemed = ticket && (await post("ticket", { ticket }).catch(() => null));
  const token = redeemed?.token ?? option("token") ?? preference("token");
  if (token && token !== signedInWith) prefer("token", token);
  signedInWith = token;
  if (ticket || token !== option("token")) amend({ ticket: "", token: token ?? "" });
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name @param {Query} query
 * @returns {Promise<Answers[Name]>}
 */
export async function ask(name, query = {}) {
  if (!exported) {
    const quick = query.turn ? await askLive(name, searchOf(query)) : undefined;
    return quick ?? (await request(name, query)).json();
  }
  const key = `${name}/${query.turn ?? 0}/${query.attempt ?? 0}`;
  const answer = (await pack(name === "events" ? name : "answers"))(key);
  if (answer === undefined) throw new Refusal(404, t("This export does not hold that."));
  if (answer?.refusal) throw new Refusal(404, answer.refusal);
  return answer;
}

/** @param {string} name @param {unknown} body */
export async function post(name, body) {
  return (await request(name, {}, { method: "POST", body: JSON.stringify(body) })).json();
}

/** @param {string} name @param {Query} query @param {RequestInit} [init] */
export async function request(name, query, init) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(preference("token") ?? "")}` };
  const response = await fetch(`/api/${name}?${searchOf(query)}`, { ...init, headers }).catch(() => {
    throw new Refusal(0, t("Start it again with `tapd view`, and this page will catch up."));
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/** Have the browser save an export. @param {string} session @param {string} format */
export async function download(session, format) {
  const response = await request("export", { session, format });
  const name = response.headers.get("Content-Disposition")?.split('"')[1];
  const address = URL.createObjectURL(await response.blob());
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/** @param {Query} query */
function searchOf(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return String(new URLSearchParams(given.map(([key, value]) => [key, String(value)])));
}

/** @param {string} id */
function pack(id) {
  const opened = packs.get(id) ?? openPack(document.getElementById(id)?.textContent ?? "");
  packs.set(id, opened);
  return opened;
}
