// The numbers in a bag. A path is a list of keys and indexes, and its label is such as `box.corners[0]`.

const MOST_DEPTH = 8;
export const MOST_NUMBERS = 2000;

const isNumber = (value) => ["number", "bigint", "boolean"].includes(typeof value);

export function numberAt(bag, path) {
  const value = path.reduce((inner, step) => inner?.[step], bag);
  return isNumber(value) ? Number(value) : null;
}

// [label, path] pairs. Each list or map gives one in turn, so that a long list crowds out nothing after it.
export function pathsOf(bag) {
  const found = [];
  const entriesOf = (value) => (Array.isArray(value) ? value.entries() : Object.entries(value).values());
  const open = typeof bag === "object" && bag ? [{ entries: entriesOf(bag), label: "", path: [] }] : [];
  while (open.length && found.length < MOST_NUMBERS) {
    const parent = open.shift();
    const { value: entry, done } = parent.entries.next();
    if (done) continue;
    const [step, value] = entry;
    const label = typeof step === "number" ? `${parent.label}[${step}]` : parent.label ? `${parent.label}.${step}` : step;
    const path = [...parent.path, step];
    open.push(parent);
    if (isNumber(value)) found.push([label, path]);
    else if (typeof value === "object" && value && path.length < MOST_DEPTH) open.push({ entries: entriesOf(value), label, path });
  }
  return found;
}
