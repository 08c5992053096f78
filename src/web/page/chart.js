// Lines over time. A point is [seconds, value]; a null value is a gap.
import { html, setAttributes, setText, svg } from "./dom.js";

const PIXELS = 300;

// Of the points that fall on one pixel, the lowest and the highest, so that no spike is hidden.
function thinned(points, [start, end]) {
  if (points.length <= PIXELS) return points;
  const columns = Map.groupBy(points, ([at]) => Math.floor((PIXELS * (at - start)) / (end - start || 1)));
  return [...columns.values()].flatMap((all) => {
    const known = all.filter(([, value]) => value != null);
    const extremes = rangeOf(known).map((extreme) => known.find(([, value]) => value === extreme));
    return known.length ? extremes.sort((a, b) => a[0] - b[0]) : [all[0]];
  });
}

// A line that fills its element: update(points, [start, end], [low, high], cursor).
export function sparkline() {
  const [path, cursor] = [svg("path"), svg("line", { y2: 100, visibility: "hidden" })];
  const attributes = { class: "line", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true };
  return {
    element: svg("svg", attributes, path, cursor),
    update(points, [start, end], [low, high], cursorAt = null) {
      const xOf = (at) => (end > start ? (100 * (at - start)) / (end - start) : 100).toFixed(1);
      const steps = thinned(points, [start, end]).map(([at, value], index, shown) => {
        if (value == null) return "";
        const y = high > low ? (100 * (high - value)) / (high - low) : low ? 50 : 100;
        return `${shown[index - 1]?.[1] == null ? "M" : "L"}${xOf(at)} ${y.toFixed(1)}h0`;
      });
      setAttributes(path, { d: steps.join("") });
      const isShown = cursorAt !== null && cursorAt >= start;
      setAttributes(cursor, isShown ? { x1: xOf(cursorAt), x2: xOf(cursorAt), visibility: "visible" } : { visibility: "hidden" });
    },
  };
}

export function rangeOf(points, ...included) {
  const values = [...included, ...points.map(([, value]) => value).filter((value) => value != null)];
  return values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
}

// A sparkline with a caption and scales: update(title, points, [low, high], cursor, its time). `format` gets the range too.
export function chart(format, isTall = false) {
  const line = sparkline();
  const [name, latest, top, bottom, span] = ["span", "b", "span", "span", "span"].map((tag) => html(tag));
  const scale = html("div.scale", {}, top, bottom);
  const time = html("div.time", {}, span, html("span", {}, "latest"));
  return {
    element: html(`figure.chart${isTall ? ".tall" : ""}`, {}, html("figcaption", {}, name, latest), line.element, scale, time),
    update(title, points, range, cursorAt = null, when = "") {
      const times = [points[0]?.[0] ?? 0, points.at(-1)?.[0] ?? 0];
      const value = (cursorAt === null ? points.at(-1) : points.find(([at]) => at === cursorAt))?.[1];
      line.update(points, times, range, cursorAt);
      setText(name, title);
      setText(latest, (value == null ? "–" : format(value, range)) + when);
      setText(top, range[1] > range[0] ? format(range[1], range) : "");
      setText(bottom, format(range[0], range));
      scale.classList.toggle("level", range[0] === range[1] && range[0] !== 0); // the line is then halfway up
      setText(span, `−${(times[1] - times[0]).toFixed(0)} s`);
    },
  };
}
