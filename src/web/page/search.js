// Finds streams, nodes and outputs by part of their address, or of a node's class.
import { byId } from "./dom.js";
import { className } from "./format.js";
import { select, selection } from "./selection.js";

const field = byId("search");
// A sigma has another small form at the end of a word.
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ς", "σ");
const words = () => folded(field.value).split(/\s+/).filter(Boolean);
const textOf = ({ kind, address, type }) => (kind === "node" ? `${address} ${className(type)}` : address);
let found = [];

export const isSearching = () => words().length > 0;
export const matches = (item) => words().every((word) => folded(textOf(item)).includes(word));

// An output is listed only if its node is not.
export function search(model) {
  const nodes = model.all("node").filter(matches);
  const outputs = model.all("output").filter((output) => matches(output) && !nodes.includes(output.node));
  found = isSearching() ? [...nodes, ...model.all("stream").filter(matches), ...outputs] : [];
  return found.map((item) => ({ ...item, name: item.address }));
}

field.addEventListener("input", () => select(isSearching() ? null : selection()));
field.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && found.length && select(found[0].key));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  field.select();
});
