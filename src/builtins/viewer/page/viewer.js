// Asks for the next frame only when it has shown the last, so a slow network costs frames and adds no delay.
const OLD_MS = 2500;
const TIMEOUT_MS = 8000;
const RETRY_MS = 1000;

const canvas = document.querySelector("canvas");
const status = document.querySelector("p");
const token = new URLSearchParams(location.search).get("token") ?? "";

let frame = "0";
let takenAt = null; // by the wall clock, which runs on while a phone sleeps
let trouble = "Connecting";

function span(ms) {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

function showStatus() {
  const age = Date.now() - takenAt;
  const isLive = takenAt !== null && age < OLD_MS && !trouble;
  const about = takenAt === null ? "No picture yet" : `This picture is ${span(age)} old`;
  const text = isLive ? "Live" : [trouble, about].filter(Boolean).join(". ");
  document.body.classList.toggle("live", isLive);
  if (status.textContent !== text) status.textContent = text;
}

async function draw(response) {
  const taken = Date.now() - Number(response.headers.get("X-Age-Ms"));
  const picture = await createImageBitmap(await response.blob());
  if (canvas.width !== picture.width || canvas.height !== picture.height) {
    canvas.width = picture.width;
    canvas.height = picture.height;
  }
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
  frame = response.headers.get("X-Frame");
  takenAt = taken;
}

// Returns what is wrong, if anything.
async function fetchFrame(signal) {
  const response = await fetch(`frame.jpg?${new URLSearchParams({ after: frame, token })}`, { signal });
  if (token === "***") return "Put your token in place of the *** in the address";
  if (response.status === 401) return "The token is missing or wrong. Open the address that the stream logged";
  if (!response.ok) return `The viewer says: ${(await response.json()).error}`;
  if (response.status === 200) await draw(response);
  return "";
}

setInterval(showStatus, 500);
for (;;) {
  if (document.hidden) await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), TIMEOUT_MS);
  trouble = await fetchFrame(limit.signal).catch(() => "Reconnecting");
  clearTimeout(timer);
  showStatus();
  if (trouble) await new Promise((go) => setTimeout(go, RETRY_MS));
}
