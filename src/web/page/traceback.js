// The traceback of the selected node's last exception, which the runtime keeps however long ago it was logged.
import { getJson } from "./api.js";
import { text } from "./sections.js";

const REFRESH_MS = 5000;

export function tracebackSection({ stream, name }) {
  let [traceback, asked] = ["", { at: -Infinity, errors: 0 }];
  const section = text("Last traceback", "pre.traceback", () => traceback);
  return {
    element: section.element,
    async update({ id, metrics, restarts, state }) {
      section.update();
      const errors = `${id} ${metrics.process_errors} ${restarts} ${state}`;
      if (errors === asked.errors || performance.now() - asked.at < REFRESH_MS || document.hidden) return;
      if (!metrics.process_errors && !restarts && state !== "Error" && !traceback) return;
      asked = { at: performance.now(), errors };
      const answer = await getJson("traceback", { stream: stream.name, node: name }, new AbortController().signal).catch(() => null);
      if (answer) traceback = answer.traceback ?? "";
      else asked.errors = null;
      section.update();
    },
  };
}
