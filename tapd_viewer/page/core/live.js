// The WebSocket on which the viewer says what has changed. It reconnects for as long as it must.

import { preference } from "./preferences.js";

/** @import { News } from "./types.js" */
/** @typedef {{session?: string, since?: number, turn?: number}} Interest */

const RETRY_MS = 700;

/** @type {WebSocket | undefined} */
let socket;
/** @type {() => Interest} */
let interest = () => ({});

/** @param {(news: News) => void} receive */
export function connect(receive) {
  socket = new WebSocket(`ws://${location.host}/api/live`);
  socket.onopen = declare;
  socket.onmessage = (message) => receive(JSON.parse(message.data));
  socket.onclose = () => {
    receive({ type: "closed" });
    setTimeout(connect, RETRY_MS, receive);
  };
}

/** @param {() => Interest} current is asked again on reconnecting, so that nothing is missed */
export function watch(current) {
  interest = current;
  declare();
}

function declare() {
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ token: preference("token") ?? "", ...interest() }));
}
