// Requests to the server, and the rule that a hidden tab repeats none.

// It stays in the address, so that a copy of that works.
const token = new URLSearchParams(location.search).get("token");
const POLL_MS = 200;
const PATIENCE_MS = 15000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(route, query, options) {
  if (!/^[!-~]+$/.test(token ?? "")) throw new Refusal(401, "no token");
  const search = String(new URLSearchParams(query));
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/${route}${search && "?"}${search}`, { headers, cache: "no-store", ...options });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? `the server answered ${response.status}`);
}

// Gives {status, headers, blob}, with no blob when the server has nothing to send. A dead tunnel never answers, so it gives up.
export async function get(route, query, signal) {
  signal.throwIfAborted();
  const attempt = new AbortController();
  const giveUp = () => attempt.abort();
  const timer = setTimeout(giveUp, PATIENCE_MS);
  signal.addEventListener("abort", giveUp);
  try {
    const response = await request(route, query, { signal: attempt.signal });
    const blob = await response.blob();
    return { status: response.status, headers: response.headers, blob: blob.size ? blob : null };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", giveUp);
  }
}

export async function getJson(route, query, signal) {
  const { blob } = await get(route, query, signal);
  return blob && JSON.parse(await blob.text());
}

// A double would round a 64-bit integer.
function keepExact(_key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source);
  return isRounded ? BigInt(context.source) : value;
}

// Calls `take` with no values once connected, then with each batch of a feed's lines, until the feed ends. It polls,
// because an endless response would take one of the six connections that all of a browser's windows share.
export async function follow(route, query, signal, take) {
  const { feed: id } = await getJson(route, { ...query, polled: 1 }, signal);
  const end = () => request("feed", { id, end: 1 }, { keepalive: true }).catch(() => {});
  addEventListener("pagehide", end);
  const decoder = new TextDecoder();
  let rest = "";
  try {
    take([]);
    for (let answer; (answer = await get("feed", { id }, signal)).status === 200; await sleep(POLL_MS, signal)) {
      if (!answer.blob) continue;
      const lines = (rest + decoder.decode(await answer.blob.arrayBuffer(), { stream: true })).split("\n");
      rest = lines.pop();
      signal.throwIfAborted();
      take(lines.filter(Boolean).map((line) => JSON.parse(line, keepExact)));
    }
  } finally {
    removeEventListener("pagehide", end);
    end();
  }
}

export const explain = (error) => (error instanceof Refusal ? error.message : "The server does not answer.");

export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

// Calls `step(signal)` again and again, `pauseMs` apart, while it is on and the tab is visible.
export class Repeater {
  #run = null;
  #isOn = false;

  constructor(pauseMs, step) {
    this.pauseMs = pauseMs;
    this.step = step;
    document.addEventListener("visibilitychange", () => this.restart());
  }

  turn(isOn) {
    if (isOn === this.#isOn) return;
    this.#isOn = isOn;
    this.restart();
  }

  async restart() {
    this.#run?.abort();
    if (!this.#isOn || document.hidden) return;
    const { signal } = (this.#run = new AbortController());
    while (!signal.aborted) {
      await this.step(signal).catch((error) => signal.aborted || reportError(error));
      await sleep(this.pauseMs, signal);
    }
  }
}
