// Reads the answers that an HTML export holds. `tapd_viewer/packing.py` describes the form.

const REFERENCE = 1;
const EXTENSION = 2;

/** @param {string} base64 @returns {Promise<(key: string) => any>} */
export async function openPack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  const inflated = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  const lines = (await new Response(inflated).text()).split("\n");
  /** @type {Record<string, number>} */
  const index = JSON.parse(lines[lines.length - 1]);
  /** @type {Map<number, unknown>} */
  const unpacked = new Map();
  /** The lines of histories, each of which many turns go through. @type {any[][]} */
  const parsed = new Array(lines.length);

  /** @param {number} line */
  function entry(line) {
    if (!unpacked.has(line)) unpacked.set(line, unpack(JSON.parse(lines[line])));
    return unpacked.get(line);
  }

  /** @param {any} packed @returns {unknown} */
  function unpack(packed) {
    if (packed === null || typeof packed !== "object") return packed;
    if (!Array.isArray(packed)) {
      return Object.fromEntries(Object.entries(packed).map(([key, each]) => [key, unpack(each)]));
    }
    return packed[0] === REFERENCE ? entry(packed[1]) : items(packed).map(unpack);
  }

  /** A loop, since a history extends the one before it thousands of times. @param {any[]} list */
  function items(list) {
    const stretches = [];
    let wanted = Number.POSITIVE_INFINITY;
    for (; list[0] === EXTENSION; list = parsed[list[1]]) {
      stretches.push(list.slice(3, 3 + Math.max(0, wanted - list[2])));
      wanted = Math.min(wanted, list[2]);
      parsed[list[1]] ??= JSON.parse(lines[list[1]]);
    }
    return list.slice(1, 1 + wanted).concat(...stretches.reverse());
  }

  return (key) => (key in index ? entry(index[key]) : undefined);
}
