// One output's decoded bags as they come, with a plot of one of their numbers.
import { explain, follow, Repeater } from "./api.js";
import { chart, rangeOf } from "./chart.js";
import { choices, html, keyedList, setText } from "./dom.js";
import * as format from "./format.js";
import { select, selection } from "./selection.js";

const LIMITS = { listed: 20, recent: 10, plotted: 600, numbers: 100, depth: 6, characters: 4000 };

// The numbers of a bag by path, such as `box.corners[0]`.
function numbersOf(value, path = "", found = new Map(), depth = 0) {
  if (["number", "bigint", "boolean"].includes(typeof value)) found.set(path, Number(value));
  if (typeof value !== "object" || !value || depth === LIMITS.depth) return found;
  for (const [key, inner] of Object.entries(value)) {
    if (found.size === LIMITS.numbers) break;
    numbersOf(inner, Array.isArray(value) ? `${path}[${key}]` : path ? `${path}.${key}` : key, found, depth + 1);
  }
  return found;
}

// Best is a number that changes. A stamp does, but is seldom the number that one came to see.
function mostTelling(paths, plotted) {
  const changes = (path) => new Set(plotted.flatMap(({ numbers }) => numbers.get(path) ?? [])).size > 1;
  const ranked = [...paths].sort((a, b) => a.endsWith("_ns") - b.endsWith("_ns"));
  return ranked.find(changes) ?? ranked[0] ?? "";
}

function bagRow({ time, brief, text }) {
  const summary = html("summary", {}, html("span.quiet", {}, time), " ", brief);
  return { element: html("details", {}, summary, html("pre", {}, text)) };
}

class Bags {
  counts = { shown: 0, skipped: 0, paused: 0 };
  listed = [];
  plotted = [];
  chosenPath = null;
  wallOffsetNs = 0;
  isPaused = false;
  isAttached = false;

  constructor(channel) {
    this.channel = channel;
    this.pause = html("button", { onclick: () => this.setPaused(!this.isPaused) }, "Pause");
    this.choice = html("select", { "aria-label": "Number to plot", onchange: () => this.choose() });
    this.plot = chart(format.number);
    this.tally = html("p.quiet.tally");
    this.note = html("p.quiet", { role: "status" });
    this.latest = html("pre.latest");
    // A row that is being read must not scroll away.
    const rows = html("div.bags", { onfocusin: () => this.setPaused(true) });
    this.showChoices = choices(this.choice);
    this.showRows = keyedList(rows, bagRow);
    const bar = html("div.bar", {}, html("h3", {}, "Bags"), this.choice, this.pause);
    this.element = html("section", {}, bar, this.plot.element, this.tally, this.note, this.latest, rows);
    this.show();
  }

  setPaused(isPaused) {
    this.isPaused = isPaused;
    setText(this.pause, isPaused ? "Resume" : "Pause");
  }

  choose() {
    this.chosenPath = this.choice.value;
    this.show();
  }

  add({ timestamp_ns: stamp, bag }) {
    const [at, numbers] = [Number(stamp) / 1e9, numbersOf(bag)];
    // Stamps that go back, as a file's do when it begins again, begin a new plot.
    if (at < this.plotted.at(-1)?.at - 1) this.plotted = [];
    this.plotted = [...this.plotted.slice(1 - LIMITS.plotted), { at, numbers }];
    const text = format.clipped(format.json(bag, 2), LIMITS.characters);
    const time = format.clock(Number(stamp) + this.wallOffsetNs);
    const row = { key: this.counts.shown++, time, text, brief: text.slice(0, 300).replace(/\n */g, " ") };
    this.listed = [row, ...this.listed.slice(0, LIMITS.listed - 1)];
  }

  take(lines) {
    for (const line of lines) {
      if ("note" in line) setText(this.note, line.note);
      else if ("skipped" in line) this.counts.skipped += Number(line.skipped);
      else if (this.isPaused) this.counts.paused++;
      else this.add(line);
      if ("bag" in line) setText(this.note, "");
    }
    this.show();
  }

  show() {
    const { shown, skipped, paused } = this.counts;
    const tally = `${format.plural(shown, "bag")} shown, ${format.exact(skipped + paused)} not shown`;
    setText(this.tally, shown + skipped + paused ? tally : "Waiting for a bag…");
    const recent = this.plotted.slice(-LIMITS.recent).flatMap(({ numbers }) => [...numbers.keys()]);
    const paths = [...new Set(recent)].slice(0, LIMITS.numbers);
    this.showChoices(paths.toSorted().map((path) => [path, path]));
    const path = paths.includes(this.chosenPath) ? this.chosenPath : mostTelling(paths, this.plotted);
    if (this.choice.value !== path) this.choice.value = path;
    this.choice.hidden = this.plot.element.hidden = !paths.length;
    const points = this.plotted.map(({ at, numbers }) => [at, numbers.get(this.choice.value)]);
    this.plot.update(this.choice.value, points, rangeOf(points));
    setText(this.latest, this.listed[0]?.text ?? "");
    this.showRows(this.listed);
  }
}

let current = null;

const follower = new Repeater(2000, async (signal) => {
  const bags = current;
  if (bags.counts.shown) setText(bags.note, "Bags sent while the page was not following are not counted.");
  const query = { channel: bags.channel, attach: bags.isAttached };
  await follow("bags", query, signal, (lines) => bags.take(lines)).catch(
    (error) => signal.aborted || setText(bags.note, explain(error)),
  );
});

// Only the latest that was made is followed.
export function bagsSection(channel, isSilent) {
  follower.turn(false);
  const bags = (current = new Bags(channel));
  function update(output) {
    bags.wallOffsetNs = output.wallOffsetNs;
    bags.element.hidden = Boolean(isSilent(output)) && !bags.counts.shown;
  }
  return { element: bags.element, update };
}

export const isAttached = () => current.isAttached;

// The server counts as a reader for as long as the request lasts, and so only while the bags are shown.
export function attachSection() {
  const button = html("button", { onclick: toggle });
  const words = "Once attached, this page counts as a reader while this panel is open and visible.";
  const element = html("section", {}, button, html("p.quiet", {}, words));
  let shown = null;
  function toggle() {
    current.isAttached = !current.isAttached;
    follower.turn(false);
    shown.read &&= current.isAttached; // until the next look says whether another reads it
    select(selection()); // shows the panel again
  }
  function update(output) {
    shown = output;
    element.hidden = output.node.stream.tone !== "ok" || Boolean(!isAttached() && (output.links.length || output.read));
    setText(button, isAttached() ? "Detach" : "Attach");
  }
  return { element, update };
}

export const runBags = (isOn) => follower.turn(isOn);
