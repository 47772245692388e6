// Light or dark. It follows the system's until the reader chooses.

import { fill, h } from "page/dom.js";

const KEY = "warpsight-theme";
const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The browser's settings deny it, so the choice lasts only as long as the page.
  }
}

export function themeButton() {
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark.matches);
  const label = () => fill(button, isDark() ? "Light theme" : "Dark theme");
  const button = h("button", {
    onclick() {
      const theme = isDark() ? "light" : "dark";
      root.dataset.theme = theme;
      withStorage(storage => storage.setItem(KEY, theme));
      label();
    },
  });
  withStorage(storage => (root.dataset.theme = storage.getItem(KEY) ?? ""));
  systemIsDark.addEventListener("change", label);
  return label();
}
