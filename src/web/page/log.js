// One stream's log, followed, with the filters of `tatolab logs`.
import { explain, follow, Repeater } from "./api.js";
import { byId, choices, html, keepColumns, setText } from "./dom.js";
import { clipped, clock, json, plural } from "./format.js";

const MOST_ROWS = 1000;
const MOST_CHARACTERS = 8000;

const [form, rows, status, followButton] = ["log-filters", "log-rows", "log-status", "log-follow"].map(byId);
const [streamChoice, nodeChoice] = [byId("log-stream"), byId("log-node")];
const [showStreams, showNodes] = [choices(streamChoice), choices(nodeChoice)];

let streams = [];
let query = "";
// Lines that are not in the page yet, and how many more of them there was no room for.
let waiting = [];
let overflow = 0;
// A new connection begins with records that the last one may have had.
let seen = new Set();
let isAtEnd = true;
let endTop = 0;
let isChosenByHand = false;

function scrollToEnd() {
  rows.scrollTop = rows.scrollHeight;
  endTop = rows.scrollTop;
}

function rowOf(record) {
  if ("note" in record) return html("div.record.quiet", {}, html("span.words", {}, record.note));
  const attrs = Object.entries(record.attrs ?? {}).map(([key, value]) => ` ${key}=${json(value)}`);
  const message = clipped(String(record.message), MOST_CHARACTERS);
  return html(
    "div.record",
    { "data-tone": record.level },
    html("span.quiet", {}, clock(record.host_ts)),
    html("span.level", {}, record.level),
    html("span.who", {}, record.node ?? "runtime"),
    keepColumns(html("span.words", {}, message, html("span.quiet", {}, clipped(attrs.join(""), MOST_CHARACTERS)))),
  );
}

// While the user reads further up, nothing is added and so nothing moves.
function flush() {
  const isNearEnd = rows.scrollHeight - rows.scrollTop - rows.clientHeight < 8;
  isAtEnd = isNearEnd || (isAtEnd && rows.scrollTop >= endTop);
  if (isAtEnd && waiting.length) {
    if (overflow) waiting[0] = { note: `${plural(overflow + 1, "record")} not shown here. \`tatolab logs\` has them.` };
    rows.append(...waiting.map(rowOf));
    for (let extra = rows.childElementCount - MOST_ROWS; extra > 0; extra--) rows.firstChild.remove();
    [waiting, overflow] = [[], 0];
    scrollToEnd();
  }
  followButton.hidden = isAtEnd;
  setText(followButton, `Follow${waiting.length ? `: ${plural(waiting.length + overflow, "new record")}` : ""}`);
}

function take(records, connection) {
  for (const record of records) {
    const mark = "note" in record ? null : `${record.host_ts} ${record.node} ${String(record.message).slice(0, 80)}`;
    const isRepeat = connection.earlier.has(mark);
    if (mark && connection.mayHaveGap && !isRepeat) waiting.push({ note: "Records may be missing here." });
    if (mark) connection.mayHaveGap = false;
    if (mark) seen.add(mark);
    if (!isRepeat) waiting.push(record);
  }
  for (const mark of seen) if (seen.size > MOST_ROWS) seen.delete(mark);
  overflow += waiting.splice(0, waiting.length - MOST_ROWS).length;
  flush();
  setText(status, rows.firstChild ? "" : "No record so far passes these filters.");
}

const follower = new Repeater(3000, async (signal) => {
  const connection = { earlier: new Set(seen), mayHaveGap: seen.size > 0 };
  await follow("logs", Object.fromEntries(new URLSearchParams(query)), signal, (records) => take(records, connection)).catch(
    (error) => signal.aborted || setText(status, explain(error).replace("--since", "Since")),
  );
});

// A choice stays while what it names is away, so that a reload does not change the filters.
function showChoices(node = nodeChoice.value) {
  const pairs = (items, chosen) =>
    [...new Set([...items.map(({ name }) => name), chosen])].filter(Boolean).map((name) => [name, name]);
  showStreams(pairs(streams, streamChoice.value));
  const nodes = streams.find(({ name }) => name === streamChoice.value)?.nodes ?? [];
  showNodes([["", "All nodes"], ...pairs(nodes, node)]);
  nodeChoice.value = node;
}

function applyFilters() {
  const filters = [...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
  const wanted = String(new URLSearchParams(filters));
  if (wanted === query || !form.checkValidity()) return;
  [query, waiting, overflow, seen, isAtEnd] = [wanted, [], 0, new Set(), true];
  rows.replaceChildren();
  flush();
  follower.restart();
}

function fold(isFolded) {
  byId("log").classList.toggle("folded", isFolded);
  byId("log-fold").setAttribute("aria-expanded", !isFolded);
  if (isAtEnd) scrollToEnd();
}

function turnTo(stream, node) {
  streamChoice.value = stream;
  showChoices(node);
  applyFilters();
}

export function filterLog(stream, node) {
  isChosenByHand = false;
  turnTo(stream, node);
  fold(false);
}

export function suggestLog(item) {
  const node = item?.kind === "node" ? item : item?.node;
  if (node && !isChosenByHand) turnTo(node.stream.name, "");
}

export function showLog(model, isOnline) {
  const newcomer = model.streams.find(({ name }) => !streams.some((old) => old.name === name));
  streams = model.streams;
  const isThere = () => streams.some(({ name }) => name === streamChoice.value);
  byId("log").hidden = !streams.length && !rows.firstChild;
  showChoices();
  // The last words of a stream that has ended stay until another begins.
  if (newcomer && !isThere()) {
    streamChoice.value = newcomer.name;
    showChoices("");
  }
  applyFilters();
  if (!isThere()) setText(status, "This stream is not there just now.");
  follower.turn(isOnline && isThere());
}

form.addEventListener("change", ({ target }) => {
  isChosenByHand = true;
  if (target === streamChoice) showChoices("");
  if (form.reportValidity()) applyFilters();
});
form.addEventListener("submit", (event) => event.preventDefault());
rows.addEventListener("scroll", flush);
followButton.addEventListener("click", () => {
  rows.focus();
  scrollToEnd();
});
byId("log-fold").addEventListener("click", () => fold(!byId("log").classList.contains("folded")));
byId("log-size").addEventListener("click", ({ target }) => {
  target.setAttribute("aria-pressed", byId("log").classList.toggle("large"));
  fold(false);
});
new ResizeObserver(() => isAtEnd && scrollToEnd()).observe(rows);
