// Draws the model: each card where the layout puts it, and the wires between them.
import { linkLabel, nodeCard, noteCard, programCard, streamBox, stubCard, toneOf } from "./cards.js";
import { byId, keyedList, place, setAttributes, svg } from "./dom.js";
import { layOut, noteKey, shapeOf, stubKey } from "./layout.js";
import { onSelect, selection } from "./selection.js";
import { isLinkLit } from "./trace.js";
import { approach, setExtent, zoomTo } from "./viewport.js";

const VIEWS = { stream: streamBox, node: nodeCard, link: linkLabel, stub: stubCard, note: noteCard, program: programCard };
let drawnShape = "";
let layout = null;

function placedView(first) {
  const { element, update } = VIEWS[first.kind](first);
  let placedBy = null;
  return {
    element,
    update(item) {
      if (placedBy !== layout) place(element, layout.places.get(item.key));
      placedBy = layout;
      update(item);
    },
  };
}

function wire() {
  const element = svg("path");
  return {
    element,
    update(link) {
      const isSelected = [link, link.reader, link.output, link.output?.node].some((item) => item?.key === selection());
      const classes = `${link.state === "wired" ? "" : "cut"} ${isSelected ? "selected" : ""} ${isLinkLit(link) ? "lit" : ""}`;
      setAttributes(element, { d: layout.paths.get(link.key), "data-tone": toneOf(link), class: classes });
    },
  };
}

const showBoxes = keyedList(byId("boxes"), placedView);
const showCards = keyedList(byId("cards"), placedView);
const showWires = keyedList(byId("wires"), wire);

// From left to right, which is the order that the Tab key takes.
function cardsOf(stream) {
  if (!stream.nodes.length) return [{ kind: "note", key: noteKey(stream), stream }];
  const stubs = stream.links.filter((link) => !link.output).map((link) => ({ kind: "stub", key: stubKey(link), link }));
  const at = (item) => layout.places.get(item.key);
  return [...stream.nodes, ...stream.programs, ...stream.links, ...stubs].sort((a, b) => at(a).x - at(b).x || at(a).y - at(b).y);
}

export function showGraph({ streams }) {
  const shape = shapeOf(streams);
  const text = JSON.stringify(shape);
  if (text !== drawnShape) {
    drawnShape = text;
    layout = layOut(shape);
    setExtent(layout);
  }
  const drawn = layout.order.map((key) => streams.find((stream) => stream.key === key));
  showBoxes(drawn);
  showCards(drawn.flatMap(cardsOf));
  showWires(streams.flatMap((stream) => stream.links));
}

onSelect((key) => {
  const button = [...byId("world").querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (button?.closest(".box")) zoomTo(layout.places.get(key));
  else if (button) approach(button.closest(".card") ?? button);
});
