// The views that stand in the graph: streams' boxes, nodes, stubs and links' labels. See `keyedList` for what a view is.
import { rangeOf, sparkline } from "./chart.js";
import { html, keyedList, setAttributes, setText, showState, withCode } from "./dom.js";
import * as format from "./format.js";
import { moment, pointsOf, rowAtMoment } from "./past.js";
import { isSearching, matches } from "./search.js";
import { select, selection } from "./selection.js";
import { thumbnail } from "./thumbnails.js";
import { isNodeLit } from "./trace.js";

const SPARKLINE_SECONDS = 60;
const QUIET_NS = 2e9;
const METER_DECIBELS = 60;
const CALL_HINT = "The time a call takes is the median of about the last 10 s, accurate to 7%";
const LINK_HINTS = { now: "Rate, median latency, and all drops so far", past: "Rate, longest wait and drops in the chosen second" };

const selector = (classes, key, ...children) =>
  html(`button.plain.${classes}`, { "data-key": key, onclick: () => select(key) }, ...children);

const describe = (button, label, more) =>
  setAttributes(button, { "aria-label": label, "aria-pressed": button.dataset.key === selection(), ...more });

function showPin(pin, findings) {
  pin.hidden = !findings.length || moment() !== null;
  if (pin.hidden) return;
  showState(pin, findings[0].severity, findings[0].code + (findings.length > 1 ? ` +${findings.length - 1}` : ""));
  setAttributes(pin, { title: findings[0].message });
}

export function streamBox({ key, name }) {
  const [state, pin, reason] = [html("span.state"), html("span.pin.state"), html("span.reason")];
  const button = selector("box-head", key, html("b", {}, name), state, pin, reason);
  return {
    element: html("div.box", {}, button),
    update(stream) {
      showState(state, stream.tone, stream.state);
      showPin(pin, stream.tone === "ok" ? stream.findings : []);
      setText(reason, stream.nodes.length ? (stream.failed_because ?? "") : "");
      describe(button, `Stream ${name}, ${stream.state}`);
    },
  };
}

// Stands in for the nodes of a stream that has none to show.
export function noteCard({ stream: { name } }) {
  const reason = html("p.reason");
  const advice = html("p", {}, ...withCode(`\`${format.startCommand(name)}\` loads it.`));
  return {
    element: html("div.card.note", {}, reason, advice),
    update({ stream }) {
      setText(reason, stream.failed_because ?? (stream.tone === "ok" ? "It is loading." : "It is not loaded."));
      advice.hidden = stream.tone === "ok";
    },
  };
}

function showLevel(meter, audio) {
  meter.hidden = !audio || moment() !== null;
  if (meter.hidden) return;
  const isLive = audio.age_ns < QUIET_NS;
  meter.value = isLive ? 1 + (20 * Math.log10(audio.peak + 1e-9)) / METER_DECIBELS : 0;
  setAttributes(meter, { title: isLive ? `Peak: ${format.decibels(audio.peak)}` : "No audio just now" });
}

function outputPort({ key, name, address }) {
  const meter = html("meter", { high: 0.99, optimum: 0.5, "aria-hidden": true });
  const element = selector("port", key, meter, html("span", {}, name));
  return {
    element,
    update({ audio }) {
      describe(element, `Bags of ${address}`, { title: `Show the bags of ${name}` });
      showLevel(meter, audio);
    },
  };
}

const plainPort = ({ key }) => ({ element: html("div.port", {}, html("span", {}, key)) });
const named = (ports) => ports.map(({ name }) => ({ key: name }));
const usage = (cpu, memory) => (memory ? `${format.percent(cpu)} CPU · ${format.bytes(memory)}` : "");

function typeOf({ type, replicas }) {
  const running = replicas?.filter(({ state }) => state === "Running").length;
  const count = !replicas ? "" : running < replicas.length ? `${running} of ${replicas.length} × ` : `${running} × `;
  return count + format.className(type);
}

// Its tone, its state in a word, and three lines about it.
function lookOf(node) {
  const { state, error_reason: reason, metrics, restarts, breakpoint } = node;
  if (state === "Error") return [node.tone, state, reason ?? ""];
  const facts = [];
  if (breakpoint) facts.push("at a breakpoint");
  else if (metrics.current_call_ns > 2e9) facts.push(`in a call for ${format.duration(metrics.current_call_ns)}`);
  else if (metrics.process_time_ns.max) facts.push(`${format.duration(metrics.process_time_ns.p50)} a call`);
  if (metrics.process_errors) facts.push(`${format.brief(metrics.process_errors)} raised`);
  if (restarts) facts.push(format.plural(restarts, "restart"));
  return [node.tone, state, [typeOf(node), usage(node.cpu, metrics.memory_bytes), facts.join(" · ")].join("\n")];
}

function pastLookOf(node) {
  const row = rowAtMoment(node);
  if (!row) return ["off", "No record", ""];
  const calls = format.rate(row.calls) + (row.longest_call_ns ? ` · longest ${format.duration(row.longest_call_ns)}` : "");
  const type = (node.replicas ? `${node.replicas.length} × ` : "") + format.className(node.type);
  const lines = [type, usage(row.cpu_ns / 1e9, row.memory_bytes), calls].join("\n");
  if (row.failures || row.errors) return ["error", row.failures ? "Failed" : `${format.brief(row.errors)} raised/s`, lines];
  return ["", "", lines];
}

export function nodeCard({ key, name, address }) {
  const [state, summary, pin] = [html("span.state"), html("span.summary"), html("span.pin.state")];
  const text = html("bdi");
  const title = html("b", { title: name }, text);
  const head = selector("head", key, title, state, summary, pin);
  const [pictures, inputs, outputs] = [html("div"), html("div.inputs"), html("div.outputs")];
  const showPictures = keyedList(pictures, thumbnail);
  const showInputs = keyedList(inputs, plainPort);
  const showOutputs = keyedList(outputs, outputPort);
  const element = html(
    "div.card.node",
    { "data-node": address },
    head,
    pictures,
    html("div.ports", {}, inputs, outputs),
  );
  return {
    element,
    update(node) {
      const isNow = moment() === null;
      const alarm = isNow ? node.findings.find((finding) => finding.severity !== "info") : null;
      const [tone, word, lines] = isNow ? lookOf(node) : pastLookOf(node);
      setAttributes(element, { "data-state": word, "data-tone": alarm?.severity ?? tone });
      element.classList.toggle("lit", isNodeLit(node));
      element.classList.toggle("unmatched", isSearching() && ![node, ...node.outputs].some(matches));
      setText(text, node.stream.cardNames.get(name).near);
      setAttributes(title, { "data-far": node.stream.cardNames.get(name).far });
      showState(state, tone, word);
      setText(summary, lines);
      setAttributes(summary, { title: isNow && lines.includes(" a call") ? CALL_HINT : "" });
      showPin(pin, node.findings);
      describe(head, [`Node ${address}`, node.state, ...node.findings.map((finding) => finding.code)].join(", "));
      showPictures(node.outputs.filter((output) => output.hasPicture));
      showInputs(named(node.inputs));
      showOutputs(node.outputs);
    },
  };
}

export function programCard({ key, name }) {
  const [inputs, outputs] = [html("div.inputs"), html("div.outputs")];
  const head = selector("head", key, html("b", {}, name), html("span.summary", {}, "Outside the stream"));
  const [showInputs, showOutputs] = [keyedList(inputs, plainPort), keyedList(outputs, plainPort)];
  return {
    element: html("div.card.node.program", {}, head, html("div.ports", {}, inputs, outputs)),
    update(program) {
      describe(head, `Outside ${name}`);
      showInputs(named(program.inputs));
      showOutputs(named(program.outputs));
    },
  };
}

// The far end of a link whose source is not drawn.
export function stubCard({ link: { from } }) {
  const reason = html("span.state");
  const element = html("div.card.stub", {}, html("b", {}, from), reason);
  return {
    element,
    update({ link }) {
      showState(reason, link.tone, link.reason || (link.source.machine ? `on the machine ${link.source.machine}` : link.state));
      setAttributes(element, { title: `${from}\n${reason.textContent}` });
    },
  };
}

// A link's figures, now or at the chosen moment.
function flowOf(link) {
  if (moment() === null) {
    const rate = link.state === "wired" ? format.rate(link.rate) : link.state.split("_")[0];
    return { tone: link.tone, rate, latency: link.latency, dropped: link.metrics.dropped };
  }
  const { received = null, latency_ns: latency, dropped = 0 } = rowAtMoment(link) ?? {};
  const tone = dropped && link.delivery_profile !== "newest" ? "warn" : "ok";
  return { tone, rate: format.rate(received), latency: latency || null, dropped };
}

export const toneOf = (link) => flowOf(link).tone;

export function linkLabel({ key, address }) {
  const [rate, latency, drops, line] = [html("b.state"), html("span"), html("span"), sparkline()];
  const element = selector(
    "label",
    key,
    html("span", {}, rate, line.element),
    html("span.figures", {}, latency, drops),
  );
  return {
    element,
    update(link) {
      const { tone, dropped, ...flow } = flowOf(link);
      const points = pointsOf(link, "received", SPARKLINE_SECONDS).filter(([at]) => at <= (moment() ?? at));
      const ceiling = rangeOf(points, 0)[1] * 1.3; // a steady rate then runs through the box, not along its edge
      showState(rate, tone, flow.rate);
      const isNow = moment() === null;
      setText(latency, (isNow || !flow.latency ? "" : "≤") + format.duration(flow.latency));
      setText(drops, `${format.brief(dropped)} drop${dropped === 1 ? "" : "s"}${isNow ? "" : "/s"}`);
      element.classList.toggle("lossy", dropped > 0);
      line.update(link.state === "wired" ? points : [], [points[0]?.[0], points.at(-1)?.[0]], [0, ceiling]);
      // Figures stay out of the name: a screen reader would say it again each second.
      const label = `Link ${address}, ${link.state}${link.state === "wired" && link.tone === "warn" ? ", dropping" : ""}`;
      const title = [link.name, link.reason, LINK_HINTS[isNow ? "now" : "past"]].filter(Boolean).join("\n");
      describe(element, label, { "data-tone": tone, title });
    },
  };
}
