// Arranges a session's turns under the user's prompts, with each sub-agent under its caller.

/** @import { Turn } from "../core/types.js" */

/**
 * @typedef {object} Group
 * @property {string} key
 * @property {"prompt" | "agent"} kind
 * @property {string} title
 * @property {Turn[]} turns its own
 *
 * @typedef {{key: string, depth: number, turn: Turn}} TurnLine
 * @typedef {{key: string, depth: number, kind: Group["kind"], title: string, count: number,
 *   cost: number | null, closed: boolean}} GroupLine
 * @typedef {TurnLine | GroupLine} Line
 */

const MOST_DEPTH = 50;

/**
 * @param {Turn[]} turns in order
 * @param {(turn: Turn) => boolean} passes
 * @param {Set<string>} closed the keys of groups that show no turns
 * @returns {Line[]}
 */
export function outline(turns, passes, closed) {
  const { prompts, agents } = grouped(turns);

  /** @param {Group} group @param {number} depth @returns {{lines: Line[], all: Turn[]}} */
  function linesOf({ key, kind, title, turns: own }, depth) {
    const parts = own.flatMap((turn) => [
      { lines: passes(turn) ? [{ key: `${turn.number}`, depth, turn }] : [], all: [turn] },
      ...(agents.get(turn.number) ?? []).map((agent) => linesOf(agent, depth + 1)),
    ]);
    const [inner, all] = [parts.flatMap((part) => part.lines), parts.flatMap((part) => part.all)];
    if (!inner.length || (kind === "prompt" && !title)) return { lines: inner, all };
    const costs = all.map((turn) => turn.cost_usd).filter((each) => each !== null);
    const cost = costs.length ? costs.reduce((a, b) => a + b) : null;
    const head = { key, depth, kind, title, count: all.length, cost, closed: closed.has(key) };
    return { lines: head.closed ? [head] : [head, ...inner], all };
  }

  return prompts.flatMap((group) => linesOf(group, 0).lines);
}

/** @param {Turn[]} turns */
function grouped(turns) {
  /** @type {Group[]} */
  const prompts = [];
  /** By the turn that started them. @type {Map<number, Group[]>} */
  const agents = new Map();
  /** By turn, and by a sub-agent's thread. @type {Map<number | string | null, Group & {depth: number}>} */
  const homes = new Map();
  let latest = 0;

  /** @param {Turn} turn @param {Group["kind"]} kind @param {number} depth */
  const begin = ({ number, prompt }, kind, depth) => ({
    key: `${kind}-${number}`,
    kind,
    title: prompt,
    turns: [],
    depth,
  });

  /** @param {Turn} turn */
  function agentOf(turn) {
    const named = homes.get(turn.spawned_by);
    const caller = (named && named.depth < MOST_DEPTH && turn.spawned_by) || latest;
    const group = begin(turn, "agent", (homes.get(caller)?.depth ?? 0) + 1);
    agents.set(caller, [...(agents.get(caller) ?? []), group]);
    homes.set(turn.thread, group);
    return group;
  }

  /** @param {Turn} turn */
  function promptOf(turn) {
    const asks = turn.prompt && turn.kind === "main" && !turn.retry_of;
    const known = homes.get(turn.retry_of ?? turn.parent) ?? homes.get(latest);
    if (known && !asks) return known;
    const group = { ...begin(turn, "prompt", 0), title: asks ? turn.prompt : "" };
    prompts.push(group);
    return group;
  }

  for (const turn of turns) {
    const isAgent = turn.kind === "subagent" && latest;
    /** @type {Group & {depth: number}} */
    const group = homes.get(turn.thread) ?? (isAgent ? agentOf(turn) : promptOf(turn));
    group.turns.push(turn);
    homes.set(turn.number, group);
    if (group.kind === "prompt") latest = turn.number;
  }
  return { prompts, agents };
}
