// Figures and values as short text.

const NONE = "–";
const rounded = (number) => number.toFixed(Math.abs(number) < 9.95 && number !== 0 ? 1 : 0);

function scaled(number, units) {
  if (number == null) return NONE;
  let unit = 0;
  for (; Math.abs(number) >= 999.5 && unit < units.length - 1; unit++) number /= 1000;
  return rounded(number) + units[unit];
}

const MULTIPLES = ["", "k", "M", "G"];
export const duration = (ns) => scaled(ns, [" ns", " µs", " ms", " s"]);
// Two machines' clocks differ by as much as their times since boot, which may be more than a Number holds exactly.
export function offset(ns) {
  const hours = Number(ns) / 3.6e12;
  return `${ns < 0 ? "" : "+"}${Math.abs(hours) < 0.25 ? duration(Number(ns)) : `${rounded(hours)} h`}`;
}
export const rate = (perSecond) => (perSecond == null ? NONE : `${scaled(perSecond, MULTIPLES)}/s`);
export const brief = (count) => (count < 1000 ? String(count) : scaled(count, MULTIPLES));
export const exact = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
export const bytes = (count) => scaled(count, [" B", " kB", " MB", " GB"]);
export const percent = (share) => (share == null ? NONE : `${rounded(100 * share)}%`);
export const decibels = (level) => (level > 0 ? `${(20 * Math.log10(level)).toFixed(0)} dB` : "silent");

// With enough digits to tell apart the values of a plot that spans `range`.
export function number(value, [low, high]) {
  if (Number.isInteger(value)) return String(value);
  const digits = high > low ? Math.ceil(Math.log10(Math.abs(value) / (high - low))) + 3 : 8;
  const whole = Math.ceil(Math.log10(Math.abs(value)));
  return String(Number(value.toPrecision(Math.min(Math.max(digits, whole + 2, 5), 17))));
}

export const percentiles = ({ p50, p99, max }) => (max ? [p50, p99, max].map(duration).join(" · ") : NONE);

export function clock(wallNs) {
  const time = new Date(Number(wallNs) / 1e6);
  return `${time.toTimeString().slice(0, 8)}.${String(time.getMilliseconds()).padStart(3, "0")}`;
}

export const clockOfSecond = (second, wallOffsetNs) => clock(second * 1e9 + wallOffsetNs).slice(0, 8);
export const className = (type) => clipped(type.split(/[:/]/).at(-1), 200);
// Without `--`, a name that starts with a dash would be read as a flag.
export const startCommand = (name) => `tatolab start ${name.startsWith("-") ? "-- " : ""}${name}`;

export const json = (value, indent) =>
  JSON.stringify(value, (_key, each) => (typeof each === "bigint" ? JSON.rawJSON(String(each)) : each), indent);

export const clipped = (text, limit) =>
  text.length > limit ? `${text.slice(0, limit)}… (${plural(text.length - limit, "more character")})` : text;
