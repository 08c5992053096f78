// Where an output's bags spent their time, as a waterfall. The path of the one that is shown is lit on the graph.
import { explain, getJson } from "./api.js";
import { choices, html, setText } from "./dom.js";
import { duration } from "./format.js";
import { select, selection } from "./selection.js";

let lit = { key: null, addresses: [] };

const litAddresses = () => (lit.key === selection() ? lit.addresses : []);
export const isNodeLit = (node) => litAddresses().includes(node.address);
export const isLinkLit = ({ output, reader }) =>
  litAddresses().some((address, at, all) => address === output?.node.address && all[at + 1] === reader.address);

function waterfall({ hops, total_ns: total }) {
  let elapsed = 0;
  return hops.map((hop) => {
    const bars = ["wait", "work"].map((kind) => {
      const bar = html(`span.${kind}`);
      Object.assign(bar.style, { left: `${(100 * elapsed) / total}%`, width: `${(100 * hop[`${kind}_ns`]) / total}%` });
      elapsed += hop[`${kind}_ns`];
      return bar;
    });
    const name = html("b", { title: `${hop.stream}/${hop.node}` }, hop.node + (hop.replica == null ? "" : ` #${hop.replica}`));
    const figures = html("span.quiet", {}, `wait ${duration(hop.wait_ns)} · work ${duration(hop.work_ns)}`);
    return html("div.hop", {}, html("div.row", {}, name, figures), html("div.bars", {}, ...bars));
  });
}

export function traceSection({ key, address }, isAttached, isSilent) {
  const button = html("button", { onclick: run }, "Trace");
  const choice = html("select", { "aria-label": "Traced bag", onchange: show, hidden: "" });
  const [rows, note] = [html("div.waterfall"), html("p.quiet", { role: "status" })];
  const showChoices = choices(choice);
  let traces = [];
  lit = { key, addresses: [] };

  function show() {
    const trace = traces[choice.value];
    choice.hidden = !trace;
    rows.replaceChildren(...(trace ? waterfall(trace) : []));
    setText(note, trace ? (trace.truncated?.message ?? "") : "No bag came in 2 s.");
    if (lit.key !== key) return;
    lit.addresses = trace?.hops.map((hop) => `${hop.stream}/${hop.node}`) ?? [];
    select(key); // draws the graph again
  }

  async function run() {
    setText(note, "Tracing…");
    try {
      const answer = await getJson("trace", { channel: address, attach: isAttached() }, new AbortController().signal);
      traces = answer.traces.toSorted((a, b) => b.total_ns - a.total_ns);
      showChoices([]);
      showChoices(traces.map((trace, at) => [String(at), `${duration(trace.total_ns)}${at ? "" : ", the slowest"}`]));
      if (selection() === key) show();
    } catch (error) {
      setText(note, explain(error));
    }
  }

  const element = html("section", {}, html("div.bar", {}, html("h3", {}, "Path"), choice, button), rows, note);
  return { element, update: (output) => (element.hidden = Boolean(isSilent(output)) && !traces.length) };
}
