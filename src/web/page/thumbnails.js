// Keeps the pictures of video outputs fresh: only those on screen, two requests at a time, the stalest first.
import { get, Refusal, Repeater, sleep } from "./api.js";
import { byId, html, setAttributes, setText } from "./dom.js";
import { duration } from "./format.js";
import { moment } from "./past.js";
import { openViewer } from "./viewer.js";

const PERIOD_MS = 600;
const RETRY_MS = 2000;
const QUIET_MS = 3000;
const ROOM = { width: 170, height: 96 };

const thumbnails = new Map(); // by element
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries)
      if (thumbnails.has(target)) thumbnails.get(target).isOnScreen = isIntersecting;
  },
  { root: byId("canvas") },
);

// Why the picture is not live, if it is not.
function stalenessOf({ output, hasFrame, writtenAt }) {
  if (moment() !== null) return "no past frames";
  if (output.node.state !== "Running") return hasFrame ? "last picture" : "no picture";
  if (!hasFrame) return output.read ? "no picture yet" : "nothing reads this";
  const age = Date.now() - writtenAt;
  return age > QUIET_MS ? `${duration(age * 1e6)} old` : "";
}

function showCaption(state) {
  const staleness = stalenessOf(state) || (state.isMissed ? "last picture" : "");
  const hasSiblings = state.output.node.outputs.filter((output) => output.hasPicture).length > 1;
  setText(state.caption, [hasSiblings && state.output.name, staleness || state.size].filter(Boolean).join(" · "));
  setAttributes(state.element, { "data-live": !staleness });
}

export function thumbnail({ address }) {
  const [canvas, caption] = [html("canvas", { width: 0, height: 0 }), html("span")];
  const attributes = { "aria-label": `Watch ${address}`, onclick: () => openViewer(address) };
  const element = html("button.plain.thumbnail", attributes, canvas, caption);
  const state = { element, canvas, caption, dueAt: 0 };
  thumbnails.set(element, state);
  watcher.observe(element);
  return { element, update: (output) => showCaption(Object.assign(state, { output })) };
}

function draw(canvas, bitmap) {
  const { width, height } = bitmap;
  const scale = Math.min(ROOM.width / width, ROOM.height / height);
  Object.assign(canvas, { width, height });
  Object.assign(canvas.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  bitmap.close();
}

async function refresh(state, signal) {
  state.dueAt = Infinity;
  try {
    const { headers, blob } = await get("thumbnail", { channel: state.output.address }, signal);
    state.isMissed = !blob;
    if (blob) {
      draw(state.canvas, await createImageBitmap(blob));
      state.size = `${headers.get("X-Frame-Width")}×${headers.get("X-Frame-Height")}`;
      state.hasFrame = true;
      state.writtenAt = Date.now() - headers.get("X-Age-Ms");
    }
  } catch (error) {
    // A busy server, or a tab that was hidden, says nothing about the output.
    state.isMissed ||= error instanceof Refusal && error.status !== 503;
  }
  state.dueAt = performance.now() + (state.isMissed ? RETRY_MS : PERIOD_MS);
  showCaption(state);
}

async function refreshStalest(signal) {
  const flows = ({ video, node }) => video && node.state === "Running";
  const wanted = [...thumbnails.values()].filter(({ isOnScreen, output }) => isOnScreen && flows(output));
  const [stalest] = wanted.sort((a, b) => a.dueAt - b.dueAt);
  const wait = byId("viewer").open || !stalest ? Infinity : stalest.dueAt - performance.now();
  await (wait > 0 ? sleep(Math.min(wait, PERIOD_MS / 2), signal) : refresh(stalest, signal));
}

const workers = [new Repeater(20, refreshStalest), new Repeater(20, refreshStalest)];

export function runThumbnails(isOn) {
  for (const element of [...thumbnails.keys()].filter((each) => !each.isConnected)) {
    thumbnails.delete(element);
    watcher.unobserve(element);
  }
  for (const worker of workers) worker.turn(isOn && thumbnails.size > 0);
}
