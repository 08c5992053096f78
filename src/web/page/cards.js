// The views that stand in the graph: streams' boxes, nodes, stubs and links' labels. See `keyedList` for what a view is.
import { rangeOf, sparkline } from "./chart.js";
import { html, keyedList, setAttributes, setText, withCode } from "./dom.js";
import * as format from "./format.js";
import { select, selection } from "./selection.js";
import { thumbnail } from "./thumbnails.js";

const selector = (classes, key, ...children) =>
  html(`button.plain.${classes}`, { "data-key": key, onclick: () => select(key) }, ...children);

const describe = (button, label, more) =>
  setAttributes(button, { "aria-label": label, "aria-pressed": button.dataset.key === selection(), ...more });

export function showState(element, tone, text) {
  setAttributes(element, { "data-tone": tone });
  setText(element, text);
}

function showPin(pin, findings) {
  pin.hidden = !findings.length;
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
  const advice = html("p", {}, ...withCode(`\`tatolab start ${name}\` loads it.`));
  return {
    element: html("div.card.note", {}, reason, advice),
    update({ stream }) {
      setText(reason, stream.failed_because ?? (stream.tone === "ok" ? "It is loading." : "It is not loaded."));
      advice.hidden = stream.tone === "ok";
    },
  };
}

function outputPort({ key, name, address }) {
  const element = selector("port", key, html("span", {}, name));
  return { element, update: () => describe(element, `Bags of ${address}`, { title: `Show the bags of ${name}` }) };
}

function summaryOf({ state, error_reason: reason, type, metrics, restarts }) {
  if (state === "Error") return reason ?? "";
  const facts = [];
  if (metrics.current_call_ns > 2e9) facts.push(`in a call for ${format.duration(metrics.current_call_ns)}`);
  else if (metrics.process_time_ns.max) facts.push(`${format.duration(metrics.process_time_ns.p50)} a call`);
  if (metrics.process_errors) facts.push(`${format.brief(metrics.process_errors)} raised`);
  if (restarts) facts.push(format.plural(restarts, "restart"));
  return `${format.clipped(type.split(/[:/]/).at(-1), 200)}\n${facts.join(" · ")}`;
}

export function nodeCard({ key, name, address }) {
  const [state, summary, pin] = [html("span.state"), html("span.summary"), html("span.pin.state")];
  const head = selector("head", key, html("b", { title: name }, name), state, summary, pin);
  const [pictures, inputs, outputs] = [html("div"), html("div.inputs"), html("div.outputs")];
  const showPictures = keyedList(pictures, thumbnail);
  const showInputs = keyedList(inputs, (port) => ({ element: html("div.port", {}, html("span", {}, port.key)) }));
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
      const alarm = node.findings.find((finding) => finding.severity !== "info");
      setAttributes(element, { "data-state": node.state, "data-tone": alarm?.severity ?? node.tone });
      showState(state, node.tone, node.state);
      setText(summary, summaryOf(node));
      showPin(pin, node.findings);
      describe(head, [`Node ${address}`, node.state, ...node.findings.map((finding) => finding.code)].join(", "));
      showPictures(node.outputs.filter((output) => output.hasPicture));
      showInputs(node.inputs.map((port) => ({ key: port.name })));
      showOutputs(node.outputs);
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
      const { dropped } = link.metrics;
      const points = link.history.map(({ at, rate }) => [at, rate]);
      const ceiling = rangeOf(points, 0)[1] * 1.3; // a steady rate then runs through the box, not along its edge
      showState(rate, link.tone, link.state === "wired" ? format.rate(link.rate) : link.state.split("_")[0]);
      setText(latency, format.duration(link.latency));
      setText(drops, `${format.brief(dropped)} drop${dropped === 1 ? "" : "s"}`);
      element.classList.toggle("lossy", dropped > 0);
      line.update(link.state === "wired" ? points : [], [points[0][0], points.at(-1)[0]], [0, ceiling]);
      // Figures stay out of the name: a screen reader would say it again each second.
      const label = `Link ${address}, ${link.state}${link.state === "wired" && link.tone === "warn" ? ", dropping" : ""}`;
      describe(element, label, { "data-tone": link.tone, title: `${link.name}\n${link.reason}`.trim() });
    },
  };
}
