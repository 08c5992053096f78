// The dialog that shows one exact frame, and saves it.
import { explain, get } from "./api.js";
import { byId, setText } from "./dom.js";

const [dialog, picture, save, status] = ["viewer", "viewer-picture", "viewer-save", "viewer-status"].map(byId);
let channel = "";
let attempt = null;

function forget() {
  attempt?.abort();
  URL.revokeObjectURL(picture.src);
  picture.removeAttribute("src");
  picture.hidden = save.hidden = true;
}

async function take() {
  attempt?.abort();
  const { signal } = (attempt = new AbortController());
  setText(status, "Waiting for a frame…");
  try {
    const { headers, blob } = await get("frame", { channel }, signal);
    if (!blob) return setText(status, "No frame came. The output is not sending pictures just now.");
    const id = headers.get("X-Surface-Id");
    URL.revokeObjectURL(picture.src);
    picture.src = save.href = URL.createObjectURL(blob);
    save.download = `${channel}-${id}.png`.replace(/[/#]/g, "-");
    await picture.decode();
    picture.hidden = save.hidden = false;
    picture.style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
    picture.classList.toggle("small", picture.width > picture.naturalWidth);
    setText(status, `${picture.naturalWidth}×${picture.naturalHeight} · surface ${id}`);
  } catch (error) {
    if (attempt.signal === signal) setText(status, signal.aborted ? "" : explain(error));
  }
}

export function openViewer(address) {
  channel = address;
  forget();
  setText(byId("viewer-title"), address);
  dialog.showModal();
  take();
}

byId("viewer-again").addEventListener("click", take);
byId("viewer-close").addEventListener("click", () => dialog.close());
byId("viewer-size").addEventListener("click", ({ target }) =>
  target.setAttribute("aria-pressed", dialog.classList.toggle("actual")),
);
dialog.addEventListener("close", () => dialog.open || forget());
document.addEventListener("visibilitychange", () => document.hidden && attempt?.abort());
