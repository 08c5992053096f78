// The runtime's last ten minutes of every node and link, and the moment of them that the user is looking at.
import { getJson, Repeater } from "./api.js";

export const KEPT_SECONDS = 600;

const series = new Map(); // by key, each a Map of rows by their second
const listeners = [];
let latest = null; // the last whole second that is known
let earliest = null;
let chosen = null;

const keyOf = (stream, nameOrId) => `${stream}/${nameOrId}`;
const rowsOf = (item) => series.get(keyOf(item.stream.name, item.kind === "link" ? item.id : item.name));

function take({ now_ns: now, nodes, links }) {
  latest = Math.floor(now / 1e9) - 1; // the second that is under way would look like a dip
  for (const { columns, series: all } of [nodes, links])
    for (const [{ stream, name, id }, rows] of all) {
      const key = keyOf(stream, id ?? name);
      if (!series.has(key)) series.set(key, new Map());
      for (const row of rows) series.get(key).set(row[0], Object.fromEntries(columns.map((column, at) => [column, row[at]])));
    }
  earliest = latest;
  for (const [key, rows] of series) {
    for (const second of rows.keys()) {
      earliest = Math.min(earliest, Math.max(second, latest - KEPT_SECONDS));
      if (second >= latest - KEPT_SECONDS) break;
      rows.delete(second);
    }
    if (!rows.size) series.delete(key);
  }
  if (chosen !== null) chosen = Math.max(chosen, earliest);
}

let askedAt = -Infinity;
export const recorder = new Repeater(1000, async (signal) => {
  const now = Date.now() / 1000;
  const since = Math.ceil(Math.min(Math.abs(now - askedAt) + 3, KEPT_SECONDS));
  const answer = await getJson("history", { since }, signal).catch(() => null); // the notice says why
  if (!answer) return;
  askedAt = now;
  take(answer);
  for (const listener of listeners) listener();
});

export const onPast = (listener) => listeners.push(listener);
export const span = () => (latest === null ? null : [earliest, latest]);
// A second, or null for now.
export const moment = () => chosen;

export function lookAt(second) {
  chosen = second;
  for (const listener of listeners) listener();
}

const LEVELS = ["memory_bytes", "queued"];
const PEAKS = ["longest_call_ns", "latency_ns"];

// [second, value] for the last `seconds`. A second with no row had no counts, no peak, and the level of the one before.
export function pointsOf(item, column, seconds = KEPT_SECONDS) {
  const rows = rowsOf(item);
  if (!rows) return [];
  const points = [];
  let level = null;
  const from = Math.max(rows.keys().next().value, LEVELS.includes(column) ? earliest : (chosen ?? latest) - seconds);
  for (let second = from; second <= latest; second++) {
    const value = rows.get(second)?.[column];
    level = value ?? level;
    points.push([second, LEVELS.includes(column) ? level : PEAKS.includes(column) ? value || null : (value ?? 0)]);
  }
  return points;
}

// Its figures at the chosen moment, or null if it had none by then.
export function rowAtMoment(item) {
  const rows = [...(rowsOf(item)?.values() ?? [])];
  const row = rows.findLast(({ second }) => second <= chosen);
  if (!row || row.second === chosen) return row ?? null;
  return Object.fromEntries(Object.entries(row).map(([column, value]) => [column, LEVELS.includes(column) ? value : 0]));
}

// The seconds in which a node raised or failed, and those in which a link dropped what it should not.
export function incidents(model) {
  const marks = new Map();
  for (const link of model.all("link").filter((each) => each.delivery_profile !== "newest"))
    for (const row of rowsOf(link)?.values() ?? []) if (row.dropped) marks.set(row.second, "warn");
  for (const node of model.all("node"))
    for (const row of rowsOf(node)?.values() ?? []) if (row.errors || row.failures) marks.set(row.second, "error");
  return marks;
}
