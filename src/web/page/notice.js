// Says plainly why there is nothing to see, or nothing new, and what to type.
import { Refusal } from "./api.js";
import { byId, setText } from "./dom.js";

const FIRST_STREAM = "tatolab new porch --test-pattern\ncd porch\ntatolab dev";

function troubleOf(error) {
  if (!(error instanceof Refusal))
    return [
      "The server is gone",
      "It does not answer, so nothing here is live. Check your tunnel, or start it again:",
      "tatolab ui",
    ];
  if (error.status === 401)
    return [
      "The token is wrong or missing",
      "Open the whole address that this command printed. Each start makes a new token.",
      "tatolab ui",
    ];
  return ["The streams cannot be read", error.message, ""];
}

function emptinessOf({ runtime, streams }) {
  const advice = "Run a stream, and it will appear here. To make a first one:";
  if (!streams.length) return [runtime ? "No stream is running" : "No runtime is running", advice, FIRST_STREAM];
  if (!runtime)
    return ["No runtime is running", "Starting a kept stream launches one:", `tatolab start ${streams[0].name}`];
  return null;
}

export function showNotice(state, error) {
  const notice = error ? troubleOf(error) : emptinessOf(state);
  byId("notice").hidden = !notice;
  byId("notice").classList.toggle("trouble", Boolean(error));
  ["title", "text", "command"].forEach((part, index) => setText(byId(`notice-${part}`), notice?.[index] ?? ""));
}
