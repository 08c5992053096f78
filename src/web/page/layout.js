// Where everything is drawn. It depends on names and ports alone, so figures never move it.
//
// All streams share one set of columns: nodes in the even ones, links' labels in the odd ones. A link has a vertex in
// each column that it passes, and bends only in the gutters between them, so it never crosses a node.
import { arrange } from "./layers.js";

// page.css draws a node to these measures.
const NODE = { width: 184, head: 77, picture: 102, port: 22, foot: 6, gap: 26 };
const LABEL = { width: 108, height: 40, gap: 8 };
const STUB_HEIGHT = 62;
const NOTE_HEIGHT = 110;
const GUTTER = 36;
const BOX = { side: 14, top: 54, bottom: 16, gap: 20 };

const widthOf = (column) => (column % 2 ? LABEL.width : NODE.width);
const leftOf = (column) => Math.ceil(column / 2) * NODE.width + Math.floor(column / 2) * LABEL.width + column * GUTTER;
const portsTop = (node) => NODE.head + node.outputs.filter((output) => output.hasPicture).length * NODE.picture;
const portY = (node, ports, name) => portsTop(node) + (ports.findIndex((port) => port.name === name) + 0.5) * NODE.port;
const nodeHeight = (node) => portsTop(node) + Math.max(node.inputs.length, node.outputs.length) * NODE.port + NODE.foot;

export const stubKey = (link) => `stub ${link.stream.name} ${link.from}`;
export const noteKey = (stream) => `note ${stream.name}`;

// All that `layOut` looks at, as plain data: equal shapes have equal layouts.
export function shapeOf(streams) {
  const [vertices, edges] = [new Map(), []];
  for (const stream of streams) {
    const add = (key, height) => vertices.set(key, { key, box: stream.key, height, gap: NODE.gap });
    if (!stream.nodes.length) add(noteKey(stream), NOTE_HEIGHT);
    for (const node of [...stream.nodes, ...stream.programs]) add(node.key, nodeHeight(node));
    for (const link of stream.links) {
      const { output, reader } = link;
      if (!output) add(stubKey(link), STUB_HEIGHT);
      edges.push({
        key: link.key,
        from: output?.node.key ?? stubKey(link),
        fromY: output ? portY(output.node, output.node.outputs, output.name) : STUB_HEIGHT / 2,
        to: reader.key,
        toY: portY(reader, reader.inputs, link.target.port),
      });
    }
  }
  return { vertices: [...vertices.values()], edges };
}

// Each node goes right of all that feed it, but for the edges that close a cycle, which are marked `isBack`.
function assignColumns(vertices, edges) {
  for (const vertex of vertices) Object.assign(vertex, { column: 0, out: [], isFed: false });
  for (const edge of edges) {
    edge.source.out.push(edge);
    edge.target.isFed = true;
  }
  const [open, finished] = [new Set(), new Set()];
  const visit = (vertex) => {
    if (finished.has(vertex)) return;
    open.add(vertex);
    for (const edge of vertex.out) {
      edge.isBack = open.has(edge.target);
      if (!edge.isBack) visit(edge.target);
    }
    open.delete(vertex);
    finished.add(vertex);
  };
  const sources = vertices.filter((vertex) => !vertex.isFed);
  [...sources, ...vertices].forEach(visit);
  for (const vertex of [...finished].reverse())
    for (const { target, isBack } of vertex.out)
      if (!isBack) target.column = Math.max(target.column, vertex.column + 2);
  for (const source of sources.filter(({ out }) => out.length))
    source.column = Math.min(...source.out.map(({ target }) => target.column)) - 2;
}

// The vertices that an edge passes, from its source on. One of them is its label.
function route(edge, boxes) {
  const { source, target, isBack } = edge;
  const [first, last, step] = isBack ? [source.column, target.column, -1] : [source.column + 1, target.column - 1, 1];
  const isLocal = source.box === target.box;
  const labelColumn = isLocal || isBack ? first : last;
  const stops = [];
  for (let column = first; column !== last + step; column += step) {
    const isLabel = column === labelColumn;
    const box = isBack || (!isLabel && column <= boxes.get(source.box).lastColumn) ? source.box : target.box;
    stops.push({ key: isLabel && edge.key, box, column, height: isLabel ? LABEL.height : 0, gap: LABEL.gap });
  }
  return stops;
}

function segmentsOf({ source, fromY, stops, target, toY, isBack }) {
  const middles = stops.map((stop) => [stop, stop.height / 2]);
  // A way back runs below its source.
  const chain = isBack ? [[source, source.height + 50], ...middles] : [[source, fromY], ...middles, [target, toY]];
  return chain.slice(1).map(([b, bY], index) => ({ a: chain[index][0], aY: chain[index][1], b, bY }));
}

// Streams that are linked, however indirectly, come one after another, so that no link cuts through an unrelated one.
function inDrawingOrder(boxes, edges) {
  for (const [group, box] of [...boxes.values()].entries())
    Object.assign(box, { group, columns: box.vertices.map((vertex) => vertex.column).sort((a, b) => a - b) });
  for (const { source, target } of edges) {
    const groups = [boxes.get(source.box).group, boxes.get(target.box).group];
    for (const box of boxes.values()) if (groups.includes(box.group)) box.group = Math.min(...groups);
  }
  return [...boxes.values()].sort((a, b) => a.group - b.group || a.columns[0] - b.columns[0]);
}

// Drops each stream's box as high as its columns are free, but not above a level line from the stream that feeds it.
function stack(boxes, segments) {
  const floors = [];
  const placed = new Set();
  for (const box of boxes) {
    const [first, last] = [box.columns[0], box.columns.at(-1)];
    arrange(
      box.vertices,
      segments.filter(({ a, b }) => a.box === box.key && b.box === box.key),
    );
    const top = Math.min(...box.vertices.map(({ y }) => y)) - BOX.top;
    const bottom = Math.max(...box.vertices.map(({ y, height }) => y + height)) + BOX.bottom;
    const feed = segments.find(({ a, b }) => b.box === box.key && placed.has(a.box));
    const level = feed ? feed.a.y + feed.aY - (feed.b.y + feed.bY - top) : 0;
    box.y = Math.max(0, level, ...floors.slice(first, last + 1).filter(Boolean));
    box.x = leftOf(first);
    box.width = leftOf(last) + widthOf(last) - box.x + 2 * BOX.side;
    box.height = bottom - top;
    for (let column = first; column <= last; column++) floors[column] = box.y + box.height + BOX.gap;
    for (const vertex of box.vertices) {
      vertex.x = leftOf(vertex.column) + BOX.side;
      vertex.y += box.y - top;
      vertex.width = widthOf(vertex.column);
    }
    placed.add(box.key);
  }
}

function pathOf({ source, fromY, stops, target, toY, isBack }) {
  let [x, y, heading] = [source.x + source.width, source.y + fromY, 1];
  let path = `M${x} ${y}`;
  const bendTo = (nextX, nextY, nextHeading) => {
    const reach = GUTTER * (heading === nextHeading ? 0.55 : 0.4);
    path += `C${x + heading * reach} ${y} ${nextX - nextHeading * reach} ${nextY} ${nextX} ${nextY}`;
    [x, y, heading] = [nextX, nextY, nextHeading];
  };
  for (const stop of stops) {
    bendTo(isBack ? stop.x + stop.width : stop.x, stop.y + stop.height / 2, isBack ? -1 : 1);
    x += heading * stop.width;
    path += `H${x}`;
  }
  bendTo(target.x - 5, target.y + toY, 1);
  return `${path}m-4 -4l4 4l-4 4`;
}

// Gives {width, height}, with `places` (a rectangle) and `paths` (SVG) by key, and the streams' keys in `order`.
export function layOut({ vertices, edges }) {
  const places = new Map(vertices.map((vertex) => [vertex.key, vertex]));
  for (const edge of edges) Object.assign(edge, { source: places.get(edge.from), target: places.get(edge.to) });
  assignColumns(vertices, edges);

  const boxes = new Map(vertices.map(({ box }) => [box, { key: box, vertices: [], lastColumn: 0 }]));
  for (const { box, column } of vertices) boxes.get(box).lastColumn = Math.max(boxes.get(box).lastColumn, column);
  const stops = edges.flatMap((edge) => (edge.stops = route(edge, boxes)));
  for (const vertex of [...vertices, ...stops]) boxes.get(vertex.box).vertices.push(vertex);
  const ordered = inDrawingOrder(boxes, edges);
  stack(ordered, edges.flatMap(segmentsOf));

  for (const { key, x, y, width, height } of stops.filter((stop) => stop.key))
    places.set(key, { x: x + (width - LABEL.width) / 2, y, width: LABEL.width, height });
  for (const box of boxes.values()) places.set(box.key, box);
  return {
    places,
    order: ordered.map(({ key }) => key),
    paths: new Map(edges.map((edge) => [edge.key, pathOf(edge)])),
    width: Math.max(0, ...[...boxes.values()].map(({ x, width }) => x + width)),
    height: Math.max(0, ...[...boxes.values()].map(({ y, height }) => y + height)),
  };
}
