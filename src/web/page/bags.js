// One output's decoded bags as they come, with a plot of one of their numbers.
import { explain, follow, Repeater } from "./api.js";
import { chart, rangeOf } from "./chart.js";
import { choices, html, keyedList, setText } from "./dom.js";
import * as format from "./format.js";
import { MOST_NUMBERS, numberAt, pathsOf } from "./numbers.js";
import { select, selection } from "./selection.js";

const LIMITS = { listed: 20, recent: 40, points: 6000, seconds: 60, characters: 4000 };
// After this many bags the page keeps to the number that it has picked.
const BAGS_TO_PICK = 3;
const byLabel = new Intl.Collator("en", { numeric: true }).compare;

function bagRow({ time, brief, text }) {
  const summary = html("summary", {}, html("span.quiet", {}, time), " ", brief);
  return { element: html("details", {}, summary, html("pre", {}, text)) };
}

class Bags {
  counts = { shown: 0, skipped: 0, paused: 0, unread: 0 };
  listed = [];
  recent = []; // whole bags, from which the plot of another number begins
  paths = new Map(); // by label: the numbers that have been seen
  ranks = new Map(); // by label: how early `pathsOf` gave it
  offered = "";
  points = [];
  chosen = null; // a label
  wallOffsetNs = 0;
  isPaused = false;
  isAttached = false;
  isResuming = false; // at once, with another number

  constructor(channel) {
    this.channel = channel;
    this.pause = html("button", { onclick: () => this.setPaused(!this.isPaused) }, "Pause");
    this.choice = html("select", { "aria-label": "Number to plot", onchange: () => this.choose(this.choice.value) });
    this.plot = chart(format.number, true);
    this.tally = html("p.quiet.tally");
    this.note = html("p.quiet", { role: "status" });
    this.latest = html("pre.latest");
    // A row that is being read must not scroll away.
    const rows = html("div.bags", { onfocusin: () => this.setPaused(true) });
    this.showChoices = choices(this.choice);
    this.showRows = keyedList(rows, bagRow);
    const legend = html("p.quiet", {}, "Each time is the bag's timestamp, usually that of its capture.");
    const bar = html("div.bar", {}, html("h3", {}, "Bags"), this.choice, this.pause);
    this.element = html("section", {}, bar, this.plot.element, this.tally, this.note, this.latest, legend, rows);
    this.show();
  }

  setPaused(isPaused) {
    this.isPaused = isPaused;
    setText(this.pause, isPaused ? "Resume" : "Pause");
  }

  // The server then also sends the number's extremes in the bags that it skips.
  choose(label) {
    this.chosen = label;
    this.counts.unread = 0;
    this.points = this.recent.map(({ at, bag }) => [at, numberAt(bag, this.paths.get(label))]);
    this.isResuming = true;
    follower.restart();
    this.show();
  }

  // Best is a number that changes. A timestamp does, but is seldom the number that one came to see.
  pick() {
    const changes = (label) => new Set(this.recent.map(({ bag }) => numberAt(bag, this.paths.get(label)))).size > 1;
    const ranked = [...this.paths.keys()].sort((a, b) => a.endsWith("_ns") - b.endsWith("_ns"));
    return ranked.find(changes) ?? ranked[0];
  }

  addPoint(at, value) {
    // Timestamps that go back, as a file's do when it begins again, begin a new plot.
    if (at < this.points.at(-1)?.[0] - 1) [this.points, this.recent] = [[], []];
    this.points.push([at, value]);
  }

  add({ timestamp_ns: stamp, bag }) {
    const at = Number(stamp) / 1e9;
    for (const [rank, [label, path]] of pathsOf(bag).entries()) {
      this.paths.set(label, path);
      this.ranks.set(label, rank);
    }
    this.addPoint(at, this.chosen === null ? null : numberAt(bag, this.paths.get(this.chosen)));
    this.recent = [...this.recent.slice(1 - LIMITS.recent), { at, bag }];
    const text = format.clipped(format.json(bag, 2), LIMITS.characters);
    const time = format.clock(Number(stamp) + this.wallOffsetNs);
    const row = { key: this.counts.shown++, time, text, brief: text.slice(0, 300).replace(/\n */g, " ") };
    this.listed = [row, ...this.listed.slice(0, LIMITS.listed - 1)];
  }

  // The far end of a long list makes way for a key that only a later bag has.
  forgetExcess() {
    if (this.paths.size <= MOST_NUMBERS) return;
    if (this.chosen !== null) this.ranks.set(this.chosen, -1);
    for (const [label] of [...this.ranks].sort((a, b) => a[1] - b[1]).slice(MOST_NUMBERS)) {
      this.paths.delete(label);
      this.ranks.delete(label);
    }
  }

  addSkipped({ skipped, unread = skipped, extremes = [] }) {
    this.counts.skipped += Number(skipped);
    this.counts.unread += Number(unread);
    if (!this.isPaused) for (const [stamp, value] of extremes) this.addPoint(Number(stamp) / 1e9, value);
  }

  take(lines) {
    for (const line of lines) {
      if ("note" in line) setText(this.note, line.note);
      else if ("skipped" in line) this.addSkipped(line);
      else if (this.isPaused) this.counts.paused++;
      else this.add(line);
      if ("bag" in line) setText(this.note, "");
    }
    this.forgetExcess();
    const oldest = this.points.at(-1)?.[0] - LIMITS.seconds;
    this.points = this.points.filter(([at], index, all) => at >= oldest || index >= all.length - LIMITS.recent).slice(-LIMITS.points);
    if (this.chosen === null && this.paths.size && this.counts.shown >= BAGS_TO_PICK) this.choose(this.pick());
    this.show();
  }

  showPlot() {
    const labels = [...this.paths.keys()];
    if (String(labels) !== this.offered) this.showChoices(labels.toSorted(byLabel).map((label) => [label, label]));
    this.offered = String(labels);
    this.choice.hidden = this.plot.element.hidden = !this.paths.size;
    if (!this.paths.size) return;
    const label = this.chosen ?? this.pick();
    if (this.choice.value !== label) this.choice.value = label;
    const points = this.chosen === null ? this.recent.map(({ at, bag }) => [at, numberAt(bag, this.paths.get(label))]) : this.points;
    this.plot.update(label, points, rangeOf(points));
  }

  show() {
    const { shown, skipped, paused, unread } = this.counts;
    const tally = `${format.plural(shown, "bag")} shown, ${format.exact(skipped + paused)} not shown`;
    const missed = unread && this.chosen !== null ? `; the plot lacks ${format.exact(unread)}` : "";
    setText(this.tally, shown + skipped + paused ? tally + missed : "Waiting for a bag…");
    this.showPlot();
    setText(this.latest, this.listed[0]?.text ?? "");
    this.showRows(this.listed);
  }
}

let current = null;

const follower = new Repeater(2000, async (signal) => {
  const bags = current;
  if (bags.counts.shown && !bags.isResuming) setText(bags.note, "Bags sent while the page was not following are not counted.");
  const query = { channel: bags.channel, attach: bags.isAttached };
  if (bags.chosen !== null) query.plot = JSON.stringify(bags.paths.get(bags.chosen));
  bags.isResuming = false;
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
    element.hidden = output.node.stream.tone !== "ok" || Boolean(!isAttached() && output.read);
    setText(button, isAttached() ? "Detach" : "Attach");
  }
  return { element, update };
}

export const runBags = (isOn) => follower.turn(isOn);
