// Polls the server, and hands each answer to the parts of the page.
import { explain, getJson, Repeater } from "./api.js";
import { byId, setText, showState } from "./dom.js";
import { plural } from "./format.js";
import { showGraph } from "./graph.js";
import { showLog, suggestLog } from "./log.js";
import { Model } from "./model.js";
import { showNotice, Silence } from "./notice.js";
import { showPanel } from "./panel.js";
import { moment, onPast, recorder } from "./past.js";
import { onSelect, select } from "./selection.js";
import "./theme.js";
import { runThumbnails } from "./thumbnails.js";
import { showTimeline } from "./timeline.js";

// From the last question, so that with the second between polls, old data is marked within 3 s.
const SILENCE_MS = 1500;

const model = new Model();
let state = { runtime: null, streams: [] };
let trouble = null;
let answeredAt = null;

function healthOf(isLive) {
  if (!isLive) return ["off", trouble instanceof Silence ? "No answer" : trouble ? "Not connected" : "Nothing is running"];
  const count = (severity) => model.findings.filter((finding) => finding.severity === severity).length;
  const [errors, warnings] = [count("error"), count("warn")];
  const words = [errors && plural(errors, "error"), warnings && plural(warnings, "warning")].filter(Boolean);
  if (model.streams.some((stream) => stream.refusedSave)) return ["error", "A save did not load"];
  if (words.length) return [errors ? "error" : "warn", words.join(", ")];
  return model.isExamined ? ["ok", "No problems found"] : ["wait", "Examining"];
}

function show() {
  // A slow answer marks what is shown as old, and ends nothing.
  const isOnline = !trouble || trouble instanceof Silence;
  const isLive = Boolean(isOnline && state.runtime && model.streams.length);
  const counts = `${plural(model.streams.length, "stream")} · ${plural(model.all("node").length, "node")}`;
  setText(byId("machine"), model.streams.length ? `${state.machine} · ${counts}` : (state.machine ?? ""));
  document.title = state.machine ? `${state.machine} · Tatolab` : "Tatolab";
  const [tone, health] = healthOf(isLive && !trouble);
  showState(byId("health"), tone, moment() === null ? health : `Now: ${health}`);
  document.body.classList.toggle("empty", !model.streams.length);
  byId("canvas").classList.toggle("stale", Boolean(trouble));
  showNotice(state, trouble);
  showLog(model, Boolean(isOnline && state.runtime));
  showGraph(model);
  showTimeline(model);
  showPanel(model, isOnline, Boolean(trouble));
  runThumbnails(isLive);
  examiner.turn(isLive);
  recorder.turn(isLive);
}

const examiner = new Repeater(2000, async (signal) => {
  try {
    const report = await getJson("findings", { recent: 1 }, signal);
    if (report) model.takeFindings(report.findings);
  } catch (error) {
    if (signal.aborted) return;
    model.takeFindings([]);
    Object.assign(model, { isExamined: false, findingsTrouble: explain(error) });
  }
  show();
});

const poller = new Repeater(1000, async (signal) => {
  const watchdog = setInterval(() => {
    if (answeredAt === null || (trouble && !(trouble instanceof Silence))) return;
    trouble = new Silence(Math.round((Date.now() - answeredAt) / 1000));
    show();
  }, SILENCE_MS);
  try {
    state = await getJson("state", {}, signal);
    [trouble, answeredAt] = [null, Date.now()];
  } catch (error) {
    if (signal.aborted) return;
    trouble = error;
  } finally {
    clearInterval(watchdog);
  }
  if (!trouble) model.take(state);
  show();
});

onSelect(show);
onPast(show);
onSelect((key) => suggestLog(model.items.get(key)));
byId("health").addEventListener("click", () => select(null));
for (const button of document.querySelectorAll("[data-goes-to]"))
  button.addEventListener("click", () => byId(button.dataset.goesTo).focus());
poller.turn(true);
