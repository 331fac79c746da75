// A turn as text for the clipboard: its JSON, or a cURL command that sends it again.

import { exported } from "../core/source.js";
import { MASK } from "../text/plain.js";

/** @import { Query } from "../core/source.js" */
/** @import { View } from "./tabs.js" */

// What curl sets itself, or what would no longer be true.
const DROPPED =
  /^(host|connection|upgrade|expect|accept-encoding|content-(length|encoding)|transfer-encoding|(sec-websocket|proxy)-.*)$/i;
const HEADER_NAME = /^[\w-]+$/;
const KEY_HEADER = /authorization|key/i;

/** @param {View} view @param {"request" | "rebuilt" | "response"} name @param {Query} [side] */
export async function bodyText({ ask }, name, side = {}) {
  if (name === "request" && !exported) return ask("body", side);
  const value = (await ask("raw", { ...side, whole: 1 }))[name]?.value ?? "";
  return typeof value === "string" ? value : JSON.stringify(value, null, name === "request" ? 0 : 2);
}

/** @param {View} view */
export async function curlCommand(view) {
  const { method, url, transport, request } = await view.ask("headers");
  const overSocket = transport === "websocket";
  const body = overSocket ? await asHttpBody(view) : await bodyText(view, "request");
  const headers = request.filter(([name]) => HEADER_NAME.test(name) && !DROPPED.test(name));
  if (body && !headers.some(([name]) => name.toLowerCase() === "content-type")) {
    headers.push(["content-type", "application/json"]);
  }
  const words = [
    `curl --globoff -X ${quoted(overSocket ? "POST" : method)} --url ${withVariable(url.replace(/^ws/, "http"), "API_KEY")}`,
    ...headers.map(([name, value]) => {
      const variable = KEY_HEADER.test(name)
        ? "API_KEY"
        : name.toUpperCase().replaceAll("-", "_").replace(/^\d/, "_$&");
      return `-H ${withVariable(`${name}: ${value}`, variable)}`;
    }),
  ];
  if (!body) return words.join(" \\\n  ");
  // A here-document, because an argument holds only 128 KB.
  let end = "BODY";
  while (body.includes(`\n${end}`) || body.startsWith(end)) end += end;
  return `${[...words, `--data-binary @- <<'${end}'`].join(" \\\n  ")}\n${body}\n${end}\n`;
}

/** A message on a socket leans on that socket's earlier ones, so it is sent whole. @param {View} view */
async function asHttpBody({ ask }) {
  const { request, rebuilt } = await ask("raw", { whole: 1 });
  const body = { ...(rebuilt ?? request)?.value, type: undefined, stream: true };
  return JSON.stringify(rebuilt ? { ...body, previous_response_id: undefined } : body);
}

/** @param {string} text */
function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** `text` as one word of a shell, with `variable` where a secret was. @param {string} text @param {string} variable */
function withVariable(text, variable) {
  const around = text.split(MASK).filter((_, at) => at % 3 === 0);
  return around.map((each) => each && quoted(each)).join(`"$${variable}"`);
}
