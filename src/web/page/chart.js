// Lines over time. A point is [seconds, value]; a null value is a gap.
import { html, setAttributes, setText, svg } from "./dom.js";

// A line that fills its element: update(points, [start, end], [low, high]).
export function sparkline() {
  const path = svg("path");
  const attributes = { class: "line", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true };
  return {
    element: svg("svg", attributes, path),
    update(points, [start, end], [low, high]) {
      const steps = points.map(([at, value], index) => {
        if (value == null) return "";
        const x = end > start ? (100 * (at - start)) / (end - start) : 100;
        const y = high > low ? (100 * (high - value)) / (high - low) : low ? 50 : 100;
        return `${points[index - 1]?.[1] == null ? "M" : "L"}${x.toFixed(1)} ${y.toFixed(1)}h0`;
      });
      setAttributes(path, { d: steps.join("") });
    },
  };
}

export function rangeOf(points, ...included) {
  const values = [...included, ...points.map(([, value]) => value).filter((value) => value != null)];
  return values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
}

// A sparkline with a caption and scales: update(title, points, [low, high]).
export function chart(format) {
  const line = sparkline();
  const [name, latest, top, bottom, span] = ["span", "b", "span", "span", "span"].map((tag) => html(tag));
  const scale = html("div.scale", {}, top, bottom);
  const time = html("div.time", {}, span, html("span", {}, "latest"));
  return {
    element: html("figure.chart", {}, html("figcaption", {}, name, latest), line.element, scale, time),
    update(title, points, range) {
      const times = [points[0]?.[0] ?? 0, points.at(-1)?.[0] ?? 0];
      const value = points.at(-1)?.[1];
      line.update(points, times, range);
      setText(name, title);
      setText(latest, value == null ? "–" : format(value));
      setText(top, range[1] > range[0] ? format(range[1]) : "");
      setText(bottom, format(range[0]));
      setText(span, `−${(times[1] - times[0]).toFixed(0)} s`);
    },
  };
}
