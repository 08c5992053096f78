// Light or dark: the system's, until the user switches.
import { byId, setText } from "./dom.js";
import { storedTheme } from "./stored.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");
const other = (theme) => (theme === "dark" ? "light" : "dark");
let chosen = storedTheme.get();

function apply() {
  const theme = chosen ?? systemTheme();
  document.documentElement.dataset.theme = theme;
  setText(byId("theme"), theme === "dark" ? "Light theme" : "Dark theme");
}

byId("theme").addEventListener("click", () => {
  const theme = other(chosen ?? systemTheme());
  chosen = theme === systemTheme() ? null : theme; // switching back means following the system again
  storedTheme.set(chosen);
  apply();
});
prefersDark.addEventListener("change", apply);
apply();
