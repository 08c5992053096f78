// Pans and zooms the graph, by pointer and by keyboard. It keeps the graph fitted until the user moves it.
import { byId } from "./dom.js";

const SCALE = { least: 0.01, legible: 0.3, far: 0.68, fitted: 1.25, most: 3 };
const MARGIN = 20;
const KEY_STEP = 80;
const DRAG_THRESHOLD = 4;

const [canvas, world] = [byId("canvas"), byId("world")];
const view = { x: 0, y: 0, scale: 1 };
let whole = { x: 0, y: 0, width: 0, height: 0 };
let isAutomatic = true;

function apply() {
  world.style.transform = `translate(${Math.round(view.x)}px, ${Math.round(view.y)}px) scale(${view.scale})`;
  world.classList.toggle("far", view.scale < SCALE.far);
}

function frame({ x, y, width, height }, leastScale) {
  const [roomX, roomY] = [canvas.clientWidth - 2 * MARGIN, canvas.clientHeight - 2 * MARGIN];
  view.scale = Math.max(leastScale, Math.min(SCALE.fitted, roomX / width, roomY / height));
  view.x = MARGIN + Math.max(0, roomX - width * view.scale) / 2 - x * view.scale;
  view.y = MARGIN + Math.max(0, roomY - height * view.scale) / 2 - y * view.scale;
  apply();
}

function refit() {
  if (isAutomatic && whole.width) frame(whole, SCALE.least);
}

function fit() {
  isAutomatic = true;
  refit();
}

function pan(dx, dy) {
  view.x += dx;
  view.y += dy;
  isAutomatic = false;
  apply();
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(SCALE.most, Math.max(SCALE.least, view.scale * factor));
  const shrinkage = 1 - scale / view.scale;
  view.scale = scale;
  pan((x - view.x) * shrinkage, (y - view.y) * shrinkage);
}

function zoomAt(factor, { clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  zoom(factor, clientX - left, clientY - top);
}

export function setExtent({ width, height }) {
  whole = { x: 0, y: 0, width, height };
  refit();
}

export function zoomTo(rectangle) {
  isAutomatic = false;
  frame(rectangle, SCALE.legible);
}

// Brings an element that is too small to read to the middle, at a size that can be.
export function approach(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  if (view.scale >= SCALE.legible) return reveal(element);
  const outer = canvas.getBoundingClientRect();
  pan(outer.left + outer.width / 2 - left - width / 2, outer.top + outer.height / 2 - top - height / 2);
  zoom(0.8 / view.scale);
}

// Pans no further than it takes to show the element.
function reveal(element) {
  const [inner, outer] = [element.getBoundingClientRect(), canvas.getBoundingClientRect()];
  const shift = (low, high) => (low > 0 ? low + MARGIN : high < 0 ? high - MARGIN : 0);
  const dx = shift(outer.left - inner.left, outer.right - inner.right);
  const dy = shift(outer.top - inner.top, outer.bottom - inner.bottom);
  if (dx || dy) pan(dx, dy);
}

const pointers = new Map();

function drag(event) {
  const last = pointers.get(event.pointerId);
  if (!last || !event.buttons) return;
  const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  if (!canvas.hasPointerCapture(event.pointerId) && distance(event, last) < DRAG_THRESHOLD) return;
  canvas.setPointerCapture(event.pointerId); // which also keeps the click from the card where the drag began
  pointers.set(event.pointerId, event);
  const other = [...pointers.values()].find((each) => each !== event);
  if (other) zoomAt(distance(event, other) / distance(last, other) || 1, other);
  else pan(event.clientX - last.clientX, event.clientY - last.clientY);
}

function turnWheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(-event.deltaX, 0);
  else zoomAt(Math.exp(-pixels * (event.ctrlKey ? 0.006 : 0.002)), event);
}

const KEYS = {
  ArrowLeft: () => pan(KEY_STEP, 0),
  ArrowRight: () => pan(-KEY_STEP, 0),
  ArrowUp: () => pan(0, KEY_STEP),
  ArrowDown: () => pan(0, -KEY_STEP),
  "+": () => zoom(1.25),
  "=": () => zoom(1.25),
  "-": () => zoom(0.8),
  0: fit,
};

canvas.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
canvas.addEventListener("pointerdown", (event) => event.button === 0 && pointers.set(event.pointerId, event));
canvas.addEventListener("pointermove", drag);
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
canvas.addEventListener("wheel", turnWheel, { passive: false });
world.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && reveal(target));
byId("zoom-in").addEventListener("click", KEYS["+"]);
byId("zoom-out").addEventListener("click", KEYS["-"]);
byId("zoom-fit").addEventListener("click", fit);
new ResizeObserver(refit).observe(canvas);
