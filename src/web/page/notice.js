// Says plainly why there is nothing to see, or nothing new, and what to type.
import { Refusal } from "./api.js";
import { byId, keepColumns, setText } from "./dom.js";
import { startCommand } from "./format.js";

const FIRST_STREAM = "tatolab new porch --test-pattern\ncd porch\ntatolab dev";

// The server's last answer is this many seconds old, and the next is still awaited.
export class Silence extends Error {
  constructor(seconds) {
    super(`What you see is ${seconds} s old. The runtime may be suspended or overloaded, or the network slow.`);
  }
}

function troubleOf(error) {
  if (error instanceof Silence) return ["No answer", error.message, ""];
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

function refusalOf({ graphs = [] }) {
  const refused = graphs.filter((graph) => graph.refused_save);
  if (!refused.length) return null;
  const names = refused.map((graph) => graph.stream).join(", ");
  const errors = refused.map((graph) => graph.refused_save).join("\n\n");
  return [`The last save of ${names} did not load`, "The code from before it is still running.", errors];
}

function emptinessOf({ runtime, streams }) {
  const advice = "Run a stream, and it will appear here. To make a first one:";
  if (!streams.length) return [runtime ? "No stream is running" : "No runtime is running", advice, FIRST_STREAM];
  if (runtime) return null;
  const due = streams.find((stream) => stream.starts_with_runtime);
  if (!due) return ["No runtime is running", "Each kept stream had been stopped, or had failed.", ""];
  return ["No runtime is running", "This launches one, with every kept stream that was running:", startCommand(due.name)];
}

export function showNotice(state, error) {
  const trouble = error ? troubleOf(error) : refusalOf(state);
  const notice = trouble ?? emptinessOf(state);
  byId("notice").hidden = !notice;
  byId("notice").classList.toggle("trouble", Boolean(trouble));
  ["title", "text", "command"].forEach((part, index) => setText(byId(`notice-${part}`), notice?.[index] ?? ""));
  keepColumns(byId("notice-command"));
}
