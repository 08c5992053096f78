// The slider under the graph, which turns it back to a past second. It marks the seconds with drops and errors.
import { byId, setAttributes, setText, svg } from "./dom.js";
import { clockOfSecond } from "./format.js";
import { incidents, lookAt, moment, span } from "./past.js";

const HEIGHTS = { warn: 0.6, error: 1.5 }; // not everyone can tell amber from red

const [slider, label, back] = ["moment", "moment-label", "moment-now"].map(byId);
const paths = Object.fromEntries(["warn", "error"].map((tone) => [tone, svg("path", { "data-tone": tone })]));
byId("incidents").append(...Object.values(paths));

let isHeld = false; // the scale must not move under a finger

export function showTimeline(model) {
  byId("timeline").hidden = !span() || !model.streams.length;
  if (!span()) return;
  if (!isHeld) [slider.min, slider.max] = span();
  const [first, last] = [Number(slider.min), Number(slider.max)];
  slider.value = moment() ?? last;
  const time = (second) => clockOfSecond(second, model.wallOffsetNs);
  const text = moment() === null ? `History since ${time(first)}` : `${time(moment())}, ${span()[1] + 1 - moment()} s ago`;
  setText(label, text);
  setAttributes(slider, { "aria-valuetext": moment() === null ? "Now" : time(moment()) });
  back.disabled = moment() === null;
  document.body.classList.toggle("past", moment() !== null);

  const marks = [...incidents(model)].filter(([second]) => second <= last);
  for (const [tone, path] of Object.entries(paths)) {
    const xs = marks.filter((mark) => mark[1] === tone).map(([second]) => (100 * (second - first)) / (last - first || 1));
    setAttributes(path, { d: xs.map((x) => `M${x.toFixed(2)} 1v-${HEIGHTS[tone]}`).join("") });
  }
}

slider.addEventListener("input", () => lookAt(slider.value === slider.max ? null : Number(slider.value)));
slider.addEventListener("pointerdown", () => (isHeld = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isHeld = false));
back.addEventListener("click", () => lookAt(null));
