// The WebSocket on which the viewer says what has changed. It reconnects for as long as it must.

import { preference } from "./preferences.js";

/** @import { News } from "./types.js" */
/** @typedef {{session?: string, since?: number, turn?: number}} Interest */

const RETRY_MS = 700;

/** @type {WebSocket | undefined} */
let socket;
/** @type {() => Interest} */
let interest = () => ({});
/** @type {Map<number, (value?: unknown) => void>} */
const unanswered = new Map();
let asked = 0;

/** @param {(news: News) => void} receive */
export function connect(receive) {
  socket = new WebSocket(`ws://${location.host}/api/live`);
  socket.onopen = declare;
  socket.onmessage = (message) => {
    const said = JSON.parse(message.data);
    if (said.type !== "answer") return receive(said);
    unanswered.get(said.number)?.(said.value);
    unanswered.delete(said.number);
  };
  socket.onclose = () => {
    for (const giveUp of unanswered.values()) giveUp();
    unanswered.clear();
    receive({ type: "closed" });
    setTimeout(connect, RETRY_MS, receive);
  };
}

/** @param {() => Interest} current is asked again on reconnecting, so that nothing is missed */
export function watch(current) {
  interest = current;
  declare();
}

/** Undefined where the socket gives no answer. @param {string} name @param {string} query @returns {Promise<any>} */
export async function askLive(name, query) {
  if (socket?.readyState !== WebSocket.OPEN) return undefined;
  socket.send(JSON.stringify([++asked, name, query]));
  return new Promise((resolve) => unanswered.set(asked, resolve));
}

function declare() {
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ token: preference("token") ?? "", ...interest() }));
}
