// Turns each answer of /api/state into streams, nodes, outputs and links, with their rates.
// Every item has a `key` made of names, never of IDs, so that it is the same item after a reload or a restart.
import { cardNames } from "./names.js";

const SMOOTHING_LOOKS = 3;
const MOST_REMEMBERED = 2000;
const BAGS_TO_TELL = 10;
const SEVERITIES = ["error", "warn", "info"];
const NODE_TONES = { Running: "ok", Pending: "wait", Stopped: "off", Error: "error" };
const STREAM_TONES = { attached: "ok", kept: "ok", stopped: "off", failed: "error" };

export const bySeverity = (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
const keyOf = (kind, address) => `${kind} ${address}`;

// Adds a look at some counters to the latest ones. Counters that began again have no past.
function withLook(looks = [], look, counters) {
  const last = looks.at(-1);
  const goesOn = last && last.id === look.id && last.at < look.at && counters.every((name) => last[name] <= look[name]);
  return goesOn ? [...looks.slice(-SMOOTHING_LOOKS), look] : [look];
}

function rateOf(looks, counter) {
  const [first, last] = [looks[0], looks.at(-1)];
  return looks.length > 1 ? (last[counter] - first[counter]) / (last.at - first.at) : null;
}

export class Model {
  items = new Map();
  streams = [];
  findings = [];
  findingsTrouble = "";
  isExamined = false;
  now = 0;
  wallOffsetNs = 0;
  #before = new Map();
  #pictured = new Map(); // the outputs that have sent frames, with their nodes' IDs at the time

  all(kind) {
    return [...this.items.values()].filter((item) => item.kind === kind);
  }

  take(state) {
    this.#before = this.items;
    this.items = new Map();
    this.now = state.now_ns / 1e9;
    this.wallOffsetNs = state.wall_offset_ns;
    // By name: the order of loading changes with a restart.
    const rows = [...state.streams].sort((a, b) => (a.name < b.name ? -1 : 1));
    const graphs = new Map(state.graphs.map((graph) => [graph.stream, graph]));
    this.streams = rows.map((row) => this.#addStream(row, graphs.get(row.name)));
    for (const stream of this.streams) {
      const { links = [], outside_links: outside = [] } = graphs.get(stream.name) ?? {};
      stream.links = [...links, ...outside.map((link) => this.#addProgram(stream, link))].map((link) => this.#addLink(stream, link));
    }
    if (!state.runtime || !rows.length) [this.findings, this.isExamined] = [[], false];
    this.#pinFindings();
  }

  takeFindings(findings) {
    this.findings = findings.sort(bySeverity);
    [this.isExamined, this.findingsTrouble] = [true, ""];
    this.#pinFindings();
  }

  #pinFindings() {
    for (const item of this.items.values()) item.findings = [];
    for (const finding of this.findings) {
      finding.address = [finding.stream, finding.node].filter(Boolean).join("/");
      finding.blames = keyOf(finding.node ? "node" : "stream", finding.address);
      this.items.get(finding.blames)?.findings.push(finding);
    }
  }

  // Returns the item, and what it was a look ago.
  #add(kind, address, fields) {
    const item = { ...fields, kind, address, key: keyOf(kind, address) };
    this.items.set(item.key, item);
    return [item, this.#before.get(item.key)];
  }

  #addStream(row, graph) {
    const [stream, old] = this.#add("stream", row.name, { ...row, tone: STREAM_TONES[row.state], wallOffsetNs: this.wallOffsetNs });
    stream.nodes = (graph?.nodes ?? []).map((node) => this.#addNode(stream, node, graph));
    const names = stream.nodes.map(({ name }) => name);
    stream.cardNames = String(names) === String(old?.nodes.map(({ name }) => name)) ? old.cardNames : cardNames(names);
    stream.programs = [];
    stream.refusedSave = graph?.refused_save;
    return stream;
  }

  // An outside program is drawn as a node, with a port for each link. Returns the link, with that as its end.
  #addProgram(stream, link) {
    const sends = "program" in link.source;
    const pid = (sends ? link.source : link.target).program;
    const name = `program ${pid}`;
    const address = `${stream.name}/${name}`;
    if (!this.items.has(keyOf("program", address))) {
      const fields = { name, pid, stream, tone: "ok", inputs: [], outputs: [], links: [] };
      stream.programs.push(this.#add("program", address, fields)[0]);
    }
    const program = this.items.get(keyOf("program", address));
    const ports = sends ? program.outputs : program.inputs;
    const port = { name: `${sends ? "send" : "read"}${ports.length ? ` ${ports.length + 1}` : ""}`, node: program, links: [] };
    ports.push(port);
    const end = { node: name, port: port.name };
    return sends ? { ...link, source: end, output: port } : { ...link, target: end, reader: program };
  }

  #addNode(stream, raw, graph) {
    const [node, old] = this.#add("node", `${stream.name}/${raw.name}`, { ...raw, ...raw.components, stream });
    node.tone = NODE_TONES[node.state];
    const { process_calls: calls, cpu_time_ns: cpu } = node.metrics;
    node.looks = withLook(old?.looks, { id: raw.id, at: this.now, calls, cpu: cpu / 1e9 }, ["calls", "cpu"]);
    node.cpu = rateOf(node.looks, "cpu");
    node.rate = rateOf(node.looks, "calls");
    node.inputs = raw.ports.inputs;
    node.outputs = raw.ports.outputs.map((port) => this.#addOutput(node, port, graph));
    node.links = [];
    return node;
  }

  #addOutput(node, port, { exposed, links }) {
    const [output, old] = this.#add("output", `${node.address}/${port.name}`, { ...port, node, links: [] });
    output.sent = node.metrics.sent_bags_by_output_port[port.name];
    output.refused = node.metrics.refused_bags_by_output_port[port.name];
    output.level = exposed.find((each) => each.node === node.name && each.port === port.name)?.level ?? "internal";
    output.looks = withLook(old?.looks, { id: node.id, at: this.now, sent: output.sent }, ["sent"]);
    output.rate = rateOf(output.looks, "sent");
    output.wallOffsetNs = this.wallOffsetNs;
    output.audio = port.audio ?? (old?.audio && old.node.id === node.id ? { ...old.audio, age_ns: Infinity } : null);
    const isLinked = links.some(({ source }) => !source.stream && source.node === node.name && source.port === port.name);
    output.hasPicture = this.#needsPicture(output, isLinked || output.read);
    return output;
  }

  // So that nothing moves, room for a picture is kept once given, and is given early where one is likely.
  #needsPicture({ key, name, video, sent, node }, isWanted) {
    if (video) this.#pictured.set(key, node.id);
    if (this.#pictured.size > MOST_REMEMBERED) this.#pictured.delete(this.#pictured.keys().next().value);
    const isLikely = this.#pictured.has(key) || (name === "video" && Boolean(isWanted));
    return this.#pictured.get(key) === node.id || (isLikely && sent < BAGS_TO_TELL);
  }

  #addLink(stream, raw) {
    const { machine, stream: sourceStream = stream.name, node, port } = raw.source;
    const from = [machine, sourceStream, node, port].filter(Boolean).join("/");
    const to = `${stream.name}/${raw.target.node}/${raw.target.port}`;
    const [link, old] = this.#add("link", `${from} → ${to}`, { ...raw, stream, from, to });
    link.name = link.address.replace(`→ ${stream.name}/`, "→ ").replace(raw.source.stream ? "" : `${stream.name}/`, "");
    link.reason = raw.error_reason ?? raw.awaiting_remote_reason ?? "";
    link.reader ??= this.items.get(keyOf("node", `${stream.name}/${raw.target.node}`));
    // With no `output` it is drawn from a stub. One that waits for its source's reload stays where it was.
    if (raw.state !== "awaiting_remote" || old?.output) link.output ??= this.items.get(keyOf("output", from));
    for (const end of new Set([link.output, link.output?.node, link.reader])) end?.links.push(link);
    this.#measure(link, old);
    return link;
  }

  #measure(link, old) {
    const { sent, received, dropped, latency_ns: latency } = link.metrics;
    link.looks = withLook(old?.looks, { id: link.id, at: this.now, sent, received, dropped }, ["received", "dropped"]);
    link.rate = rateOf(link.looks, "received");
    link.dropRate = rateOf(link.looks, "dropped");
    link.latency = latency.max ? latency.p50 : null;

    if (link.stream.tone !== "ok") link.state = "stopped";
    // To skip bags is what a `newest` link is for.
    const isLosing = link.dropRate > 0 && link.delivery_profile !== "newest";
    const tones = { error: "error", awaiting_remote: "warn", pending: "wait", stopped: "off" };
    link.tone = tones[link.state] ?? (isLosing ? "warn" : "ok");
  }
}
