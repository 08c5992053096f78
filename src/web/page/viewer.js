// The dialog that plays one output live. Paused, it shows one exact frame, which the server holds meanwhile.
import { explain, follow, get, Repeater, sleep } from "./api.js";
import { byId, setText } from "./dom.js";
import { duration } from "./format.js";

const PAUSE_MS = 40;
const OLD_MS = 3000;
const MOST_WIDTH = 1280;

const [dialog, picture, save, status, pause] = ["", "-picture", "-save", "-status", "-pause"].map((part) => byId(`viewer${part}`));
let channel = "";
let holding = null; // an AbortController, while it is paused
let shown = null; // {size, id, writtenAt, isHeld}
let trouble = "";

function showStatus() {
  const age = shown && Date.now() - shown.writtenAt;
  const isLive = Boolean(shown) && !holding && age < OLD_MS && !trouble;
  const facts = shown ? [shown.size, isLive ? "live" : `${duration(age * 1e6)} old`, shown.isHeld && `surface ${shown.id}`] : [];
  setText(status, [...facts, trouble].filter(Boolean).join(" · ") || "Waiting for a frame…");
  picture.classList.toggle("stale", !isLive && !holding);
}

async function draw({ headers, blob }, signal) {
  const next = new Image();
  next.src = URL.createObjectURL(blob);
  await next.decode();
  URL.revokeObjectURL(signal.aborted ? next.src : picture.src);
  signal.throwIfAborted();
  picture.src = next.src;
  picture.hidden = false;
  picture.style.setProperty("--aspect", next.naturalWidth / next.naturalHeight);
  picture.classList.toggle("small", picture.width > 2 * next.naturalWidth);
  shown = { size: `${headers.get("X-Frame-Width")}×${headers.get("X-Frame-Height")}`, id: headers.get("X-Surface-Id") };
}

const player = new Repeater(PAUSE_MS, async (signal) => {
  const width = Math.min(MOST_WIDTH, Math.ceil(byId("viewer-stage").clientWidth * devicePixelRatio));
  try {
    const answer = await get("thumbnail", { channel, width }, signal);
    if (answer.blob && answer.headers.get("X-Surface-Id") !== shown?.id) await draw(answer, signal);
    if (answer.blob) shown.writtenAt = Date.now() - answer.headers.get("X-Age-Ms");
    trouble = answer.blob ? "" : "no frame is coming";
  } catch (error) {
    if (signal.aborted) return;
    trouble = explain(error);
  }
  showStatus();
  if (trouble) await sleep(1000, signal);
});

async function showHeld({ surface_id: id, age_ms: age }, signal) {
  const writtenAt = Date.now() - age;
  await draw(await get("frame", { channel, surface_id: id }, signal), signal);
  Object.assign(shown, { writtenAt, isHeld: true });
  save.href = picture.src;
  save.download = `${channel}-${id}.png`.replace(/[/#]/g, "-");
  save.hidden = byId("viewer-size").hidden = false;
  showStatus();
}

// Even in a hidden tab: the user may have gone to a terminal to fetch the frame by its ID.
async function hold({ signal }) {
  const fail = (error) => signal.aborted || (trouble = explain(error));
  const take = (lines) => lines.filter((line) => line.surface_id).forEach((line) => showHeld(line, signal).catch(fail));
  await follow("hold", { channel }, signal, take).catch(fail);
  if (shown && !signal.aborted) shown.isHeld = false; // its ID may be recycled from now on
}

function setPaused(isPaused) {
  holding?.abort();
  holding = isPaused ? new AbortController() : null;
  trouble = "";
  if (shown) Object.assign(shown, { isHeld: false, id: null });
  save.hidden = byId("viewer-size").hidden = true;
  setActualSize(false);
  setText(pause, isPaused ? "Play" : "Pause on an exact frame");
  player.turn(dialog.open && !isPaused);
  if (isPaused) hold(holding);
}

function setActualSize(isActual) {
  byId("viewer-size").setAttribute("aria-pressed", dialog.classList.toggle("actual", isActual));
}

let ticker = null;

export function openViewer(address) {
  [channel, shown, picture.hidden] = [address, null, true];
  setText(byId("viewer-title"), address);
  dialog.showModal();
  setPaused(false);
  showStatus();
  ticker ??= setInterval(showStatus, 500);
}

pause.addEventListener("click", () => setPaused(!holding));
byId("viewer-close").addEventListener("click", () => dialog.close());
byId("viewer-size").addEventListener("click", () => setActualSize(!dialog.classList.contains("actual")));
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  setPaused(false);
  clearInterval(ticker);
  ticker = null;
});
