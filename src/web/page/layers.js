// Orders and places the vertices of a layered graph, to have few crossings and straight lines.
//
// A vertex is {column, height, gap}, and gets a `y`. A segment {a, aY, b, bY} joins two in the same or neighbouring
// columns, and is level when a.y + aY = b.y + bY. Sweeps to the right and left move each vertex to where its
// neighbours want it. Sorting by real heights, not by ranks, makes the order of a node's ports count too.

const SWEEPS = 8;

function median(values) {
  values.sort((a, b) => a - b);
  return (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2;
}

// As near to each `wish` as the order allows: vertices that would overlap move as one block, to their mean wish.
function settle(column) {
  const blocks = [];
  let offset = 0;
  for (const [index, vertex] of column.entries()) {
    if (index) offset += column[index - 1].height + Math.max(vertex.gap, column[index - 1].gap);
    vertex.y = offset;
    let block = { sum: vertex.wish - offset, members: [vertex] };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).members.length > block.sum / block.members.length) {
      const above = blocks.pop();
      block = { sum: above.sum + block.sum, members: above.members.concat(block.members) };
    }
    blocks.push(block);
  }
  for (const { sum, members } of blocks) for (const vertex of members) vertex.y += Math.round(sum / members.length);
}

function sweep(columns, direction, mayReorder) {
  for (const column of direction > 0 ? columns : [...columns].reverse()) {
    for (const vertex of column) {
      const pulls = vertex.pulls.filter(({ other }) => (vertex.column - other.column) * direction >= 0);
      vertex.wish = pulls.length ? median(pulls.map(({ other, offset }) => other.y + offset)) : vertex.y;
    }
    if (mayReorder) column.sort((a, b) => a.wish + a.height / 2 - (b.wish + b.height / 2));
    settle(column);
  }
}

function countCrossings(segments) {
  const gutters = [];
  let count = 0;
  for (const { a, aY, b, bY } of segments.filter(({ a, b }) => a.column !== b.column)) {
    const [left, right] = a.column < b.column ? [a.y + aY, b.y + bY] : [b.y + bY, a.y + aY];
    const gutter = (gutters[Math.min(a.column, b.column)] ??= []);
    for (const other of gutter) if ((other.left - left) * (other.right - right) < 0) count++;
    gutter.push({ left, right });
  }
  return count;
}

export function arrange(vertices, segments) {
  const sparse = [];
  for (const vertex of vertices) (sparse[vertex.column] ??= []).push(Object.assign(vertex, { wish: 0, pulls: [] }));
  for (const { a, aY, b, bY } of segments) {
    // Within a column only `b` follows, or the two would chase each other.
    if (a.column !== b.column) a.pulls.push({ other: b, offset: bY - aY });
    b.pulls.push({ other: a, offset: aY - bY });
  }
  const columns = sparse.filter(Boolean);
  columns.forEach(settle);

  let best = { crossings: Infinity };
  for (let round = 0; round < SWEEPS && best.crossings; round++) {
    sweep(columns, round % 2 ? -1 : 1, true);
    const crossings = countCrossings(segments);
    if (crossings < best.crossings) best = { crossings, columns: columns.map((column) => [...column]) };
  }
  for (const direction of [1, -1, 1]) sweep(best.columns, direction, false);
}
