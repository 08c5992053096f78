// Polls the server, and hands each answer to the parts of the page.
import { explain, getJson, Repeater } from "./api.js";
import { showState } from "./cards.js";
import { byId, setText } from "./dom.js";
import { plural } from "./format.js";
import { showGraph } from "./graph.js";
import { showLog, suggestLog } from "./log.js";
import { Model } from "./model.js";
import { showNotice } from "./notice.js";
import { showPanel } from "./panel.js";
import { onSelect, select } from "./selection.js";
import "./theme.js";
import { runThumbnails } from "./thumbnails.js";

const model = new Model();
let state = { runtime: null, streams: [] };
let trouble = null;

function healthOf(isLive) {
  if (!isLive) return ["off", trouble ? "Not connected" : "Nothing is running"];
  const count = (severity) => model.findings.filter((finding) => finding.severity === severity).length;
  const [errors, warnings] = [count("error"), count("warn")];
  const words = [errors && plural(errors, "error"), warnings && plural(warnings, "warning")].filter(Boolean);
  if (words.length) return [errors ? "error" : "warn", words.join(", ")];
  return model.isExamined ? ["ok", "No problems found"] : ["wait", "Examining"];
}

function show() {
  const isLive = Boolean(!trouble && state.runtime && model.streams.length);
  const counts = `${plural(model.streams.length, "stream")} · ${plural(model.all("node").length, "node")}`;
  setText(byId("machine"), model.streams.length ? `${state.machine} · ${counts}` : (state.machine ?? ""));
  document.title = state.machine ? `${state.machine} · Tatolab` : "Tatolab";
  showState(byId("health"), ...healthOf(isLive));
  document.body.classList.toggle("empty", !model.streams.length);
  byId("canvas").classList.toggle("stale", Boolean(trouble));
  showNotice(state, trouble);
  showLog(model, Boolean(!trouble && state.runtime));
  showGraph(model);
  showPanel(model, !trouble);
  runThumbnails(isLive);
  examiner.turn(isLive);
}

const examiner = new Repeater(2000, async (signal) => {
  try {
    model.takeFindings((await getJson("findings", signal)).findings);
  } catch (error) {
    if (signal.aborted) return;
    model.takeFindings([]);
    Object.assign(model, { isExamined: false, findingsTrouble: explain(error) });
  }
  show();
});

const poller = new Repeater(1000, async (signal) => {
  try {
    state = await getJson("state", signal);
    trouble = null;
  } catch (error) {
    if (signal.aborted) return;
    trouble = error;
  }
  if (!trouble) model.take(state);
  show();
});

onSelect(show);
onSelect((key) => suggestLog(model.items.get(key)));
byId("health").addEventListener("click", () => select(null));
for (const button of document.querySelectorAll("[data-goes-to]"))
  button.addEventListener("click", () => byId(button.dataset.goesTo).focus());
poller.turn(true);
