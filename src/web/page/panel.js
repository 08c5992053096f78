// The side panel: what it says about each kind of selection, and about everything when there is none.
import { attachSection, bagsSection, isAttached, runBags } from "./bags.js";
import { byId, setAddress, setText } from "./dom.js";
import { brief, bytes, clipped, decibels, duration, exact, json, offset, percent, percentiles, plural, rate, startCommand } from "./format.js";
import { filterLog } from "./log.js";
import { bySeverity } from "./model.js";
import { moment } from "./past.js";
import { isSearching, search } from "./search.js";
import { action, facts, findings, history, items, text } from "./sections.js";
import { select, selection } from "./selection.js";
import { traceSection } from "./trace.js";
import { tracebackSection } from "./traceback.js";

const stateOf = (item) => item.state;
const flowOf = (link) => (link.state === "wired" ? rate(link.rate) : link.state);

function verdictOf(model) {
  if (!model.streams.length || model.findings.length || model.findingsTrouble) return "";
  return model.isExamined ? "Nothing is wrong that diagnose can see." : "None so far.";
}

const results = () => [
  items("Found", search, (item) => item.state ?? ""),
  text("Found", "p.quiet", (model) => !search(model).length && "No stream, node or output has that in its name or its class."),
];

const overview = () => [
  text("Diagnose failed", "p.message", (model) => model.findingsTrouble),
  text("Findings", "p.quiet", verdictOf),
  findings((model) => model.findings),
  items("Streams", (model) => model.streams, stateOf),
  text(
    "Looking closer",
    "p.quiet",
    () =>
      "Select a node or a link for its figures, an output for its bags and a trace, or a thumbnail to watch it. Drag to pan, and scroll to zoom.",
  ),
];

const stream = ({ name }) => [
  facts("", (item) => ({
    State: item.state,
    Project: item.project_directory,
    "To start it": item.tone !== "ok" ? startCommand(name) : null,
  })),
  text("Why it failed", "pre", (item) => item.failed_because),
  text("The last save did not load", "pre", (item) => item.refusedSave),
  findings((item) => [item, ...item.nodes].flatMap((each) => each.findings).sort(bySeverity)),
  items("Nodes", (item) => item.nodes, stateOf),
  action("Show its log", () => filterLog(name, "")),
];

const nodeFacts = ({ metrics, ...node }) => ({
  CPU: percent(node.cpu),
  Memory: bytes(metrics.memory_bytes),
  Calls: `${exact(metrics.process_calls)} · ${rate(node.rate)}`,
  "p50 · p99 · max": percentiles(metrics.process_time_ns),
  "In this call for": metrics.current_call_ns > 1e9 ? duration(metrics.current_call_ns) : null,
  "Calls that raised": exact(metrics.process_errors),
  "Bags dropped": exact(metrics.frames_dropped),
  "Lost at source": exact(metrics.lost_at_source),
  "Frames held": exact(metrics.frames_held),
  Restarts: exact(node.restarts),
});

const replicaFacts = ({ replicas = [] }) =>
  Object.fromEntries(
    replicas.map(({ state, pid, metrics, restarts }, index) => [
      `#${index + 1}`,
      [state, pid && `pid ${pid}`, plural(metrics.process_calls, "call"), restarts && plural(restarts, "restart")].filter(Boolean).join(" · "),
    ]),
  );

const node = (first) => [
  facts("", (item) => ({ State: item.state, Type: item.type, Execution: item.execution, Process: item.pid })),
  text("Why it failed", "pre", (item) => item.error_reason),
  findings((item) => item.findings),
  text("Last exception", "pre", (item) => item.last_exception),
  tracebackSection(first),
  history("CPU", "cpu_ns", (ns) => percent(ns / 1e9)),
  history("Memory", "memory_bytes", bytes),
  history("Calls", "calls", rate),
  history("Longest call", "longest_call_ns", duration),
  facts("Work, now", nodeFacts),
  facts("Replicas", replicaFacts),
  items(
    "Outputs",
    (item) => item.outputs,
    (output) => rate(output.rate),
  ),
  items("Links", (item) => item.links, flowOf),
  text("Description", "p.message", (item) => item.description),
  text("Config", "pre", ({ config }) => Object.keys(config).length && clipped(json(config, 2), 4000)),
  action("Show its log", () => filterLog(first.stream.name, first.name)),
];

const program = () => [
  facts("", (item) => ({ Process: item.pid, Kind: "A script or a command, outside the stream" })),
  items("Links", (item) => item.links, flowOf),
];

const linkFacts = ({ metrics, capacity }) => ({
  Sent: exact(metrics.sent),
  Received: exact(metrics.received),
  Dropped: exact(metrics.dropped),
  Queued: `${exact(metrics.queued)} of ${exact(capacity)}`,
  "p50 · p99 · max": percentiles(metrics.latency_ns),
  "Since capture": duration(metrics.capture_age_ns),
  "Since the last bag": duration(metrics.last_sent_age_ns),
});

const networkFacts = ({ source, network = {} }) => ({
  "From the machine": source.machine,
  "Lost on the way": network.lost == null ? null : exact(network.lost),
  "Bytes received": network.bytes == null ? null : brief(network.bytes),
  "Round trip": network.round_trip_ns == null ? null : duration(network.round_trip_ns),
  "Clock offset": network.clock_offset_ns == null ? null : offset(network.clock_offset_ns),
});

const link = () => [
  facts("", (item) => ({ State: item.state, Why: item.reason, Delivery: item.delivery_profile })),
  history("Received", "received", rate),
  history("Dropped", "dropped", rate),
  history("Queued", "queued", exact),
  history("Longest wait", "latency_ns", duration),
  facts("Bags, now", linkFacts),
  facts("Network", networkFacts),
  items(
    "Its bags",
    (item) => (item.output?.key ? [item.output] : []),
    (output) => rate(output.rate),
  ),
];

function silenceOf({ node, links, read }) {
  if (node.stream.tone !== "ok") return "Its stream is not running.";
  if (read || isAttached()) return "";
  return `${links.length ? "No reader of this output is running" : "Nothing reads this output"}, so its bags are discarded.`;
}

const output = (first) => [
  facts("", (item) => ({
    Sent: `${exact(item.sent)} · ${rate(item.rate)}`,
    Refused: item.refused ? exact(item.refused) : null,
    "Peak · RMS": item.audio?.age_ns < 2e9 ? `${decibels(item.audio.peak)} · ${decibels(item.audio.rms)}` : null,
    "Read by": plural(item.links.length, "link"),
    Exposure: item.level,
    Description: item.description,
  })),
  text("Nothing flows", "p.message", silenceOf),
  attachSection(),
  traceSection(first, isAttached, silenceOf),
  bagsSection(first.address, silenceOf),
];

const SECTIONS = { stream, node, program, link, output };
const [panel, body] = [byId("panel"), byId("panel-body")];
let shown = { key: undefined, sections: [] };

function rebuild(key, item) {
  const hadFocus = panel.contains(document.activeElement);
  shown = { key: item ? key : undefined, sections: item ? (SECTIONS[item.kind] ?? (isSearching() ? results : overview))(item) : [] };
  body.replaceChildren(...shown.sections.map((section) => section.element));
  panel.scrollTop = 0;
  if (hadFocus && item) byId("panel-title").focus();
}

export function showPanel(model, isOnline, isStale) {
  const key = selection();
  const item = key ? model.items.get(key) : model;
  const view = key ?? (isSearching() ? "search" : null);
  if (view !== shown.key) rebuild(view, item);
  const [kind, ...address] = key?.split(" ") ?? ["", view ? "Search" : "Overview"];
  setText(byId("panel-kind"), kind);
  setAddress(byId("panel-title"), address.join(" "));
  byId("panel-close").hidden = !key;
  byId("panel-gone").hidden = Boolean(item);
  byId("panel-now").hidden = moment() === null;
  body.classList.toggle("stale", !item || isStale);
  if (item) for (const section of shown.sections) section.update?.(item);
  runBags(isOnline && item?.kind === "output" && !silenceOf(item));
}

byId("panel-close").addEventListener("click", () => select(null));
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && !byId("viewer").open && !target.matches("input, select")) select(null);
});
