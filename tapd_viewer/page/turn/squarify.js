// Lays out a treemap's tiles as near to squares as can be (Bruls, Huizing and van Wijk, 2000).

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/** @param {number[]} sizes above zero, the largest first @param {Box} box @returns {Box[]} */
export function squarify(sizes, box) {
  const scale = (box.width * box.height) / sizes.reduce((a, b) => a + b, 0);
  const areas = sizes.map((size) => size * scale);
  const tiles = [];
  let { x, y, width, height } = box;
  for (let start = 0; start < areas.length; ) {
    const side = Math.min(width, height);
    /** @param {number} sum @param {number} smallest */
    const worst = (sum, smallest) => Math.max((side ** 2 * areas[start]) / sum ** 2, sum ** 2 / (side ** 2 * smallest));
    let [end, sum] = [start + 1, areas[start]];
    while (end < areas.length && worst(sum + areas[end], areas[end]) <= worst(sum, areas[end - 1])) sum += areas[end++];

    const [thickness, upright] = [sum / side, width >= height];
    let along = 0;
    for (const area of areas.slice(start, end)) {
      const length = area / thickness;
      tiles.push(
        upright
          ? { x, y: y + along, width: thickness, height: length }
          : { x: x + along, y, width: length, height: thickness },
      );
      along += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    start = end;
  }
  return tiles;
}
