// The parts that the side panel is made of. Each is a view, and takes a function from the item to what it shows.
import { chart, rangeOf } from "./chart.js";
import { html, keepColumns, keyedList, setText, showState, withCode } from "./dom.js";
import { clockOfSecond } from "./format.js";
import { moment, pointsOf } from "./past.js";
import { select } from "./selection.js";

const MOST_ROWS = 200;

function listSection(title, tag, makeRow, rowsOf) {
  const [heading, list, rest] = [html("h3"), html(tag), html("p.quiet")];
  const showRows = keyedList(list, makeRow);
  const element = html("section", {}, heading, list, rest);
  return {
    element,
    update(item) {
      const rows = rowsOf(item);
      element.hidden = !rows.length;
      // These never follow the slider.
      setText(heading, moment() === null || title.endsWith("now") ? title : title ? `${title}, now` : "Now");
      showRows(rows.slice(0, MOST_ROWS));
      setText(rest, rows.length > MOST_ROWS ? `and ${rows.length - MOST_ROWS} more` : "");
    },
  };
}

function factRow({ key }) {
  const value = html("dd");
  return { element: html("div", {}, html("dt", {}, key), value), update: ({ text }) => setText(value, text) };
}

// `factsOf` gives an object of names and values. Those that are null or empty are left out.
export const facts = (title, factsOf) =>
  listSection(title, "dl", factRow, (item) =>
    Object.entries(factsOf(item)).flatMap(([key, text]) => (text == null || text === "" ? [] : [{ key, text }])),
  );

function itemRow({ key, name }, figureOf) {
  const figure = html("span.state");
  return {
    element: html("button.plain.row", { onclick: () => select(key) }, html("span", {}, name), figure),
    update: (item) => showState(figure, item.tone ?? "", figureOf(item)),
  };
}

// Buttons that select other items.
export const items = (title, itemsOf, figureOf) =>
  listSection(title, "div", (item) => itemRow(item, figureOf), itemsOf);

function findingRow({ code, address, blames }) {
  const [severity, message, advice] = [html("span.state"), html("p.message"), html("p.advice")];
  const head = html("button.plain.row", { onclick: () => select(blames) }, html("b", {}, address), severity);
  const element = html("div.finding", {}, head, message, advice);
  let shown = {};
  return {
    element,
    update(finding) {
      element.dataset.tone = finding.severity;
      showState(severity, finding.severity, code);
      if (finding.message !== shown.message) message.replaceChildren(...withCode(finding.message));
      if (finding.advice !== shown.advice) advice.replaceChildren(...withCode(finding.advice ?? ""));
      keepColumns(message);
      shown = finding;
    },
  };
}

function keyed(list) {
  const seen = new Map();
  return list.map((finding) => {
    const name = `${finding.blames} ${finding.code}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return { ...finding, key: `${name} ${seen.get(name)}` };
  });
}

export const findings = (findingsOf) => listSection("Findings", "div", findingRow, (item) => keyed(findingsOf(item)));

export function text(title, tag, textOf) {
  const body = html(tag);
  const element = html("section", {}, html("h3", {}, title), body);
  return {
    element,
    update(item) {
      setText(body, textOf(item) || "");
      keepColumns(body);
      element.hidden = !body.textContent;
    },
  };
}

// One column of a node's or a link's history.
export function history(title, column, format) {
  const { element, update } = chart(format);
  return {
    element,
    update(item) {
      const points = pointsOf(item, column);
      element.hidden = !points.length;
      update(title, points, rangeOf(points, 0), moment(), moment() === null ? "" : ` at ${clockOfSecond(moment(), item.stream.wallOffsetNs)}`);
    },
  };
}

export const action = (label, onclick) => ({ element: html("section", {}, html("button", { onclick }, label)) });
