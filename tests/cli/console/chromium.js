import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "chrome.exe"];

export const NO_CHROMIUM = "Chromium is not on PATH. Install it, or set WAKELOOP_TEST_CHROMIUM to its path.";

export const executablePath =
  process.env.WAKELOOP_TEST_CHROMIUM ||
  NAMES.flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name))).find(
    existsSync,
  );

/** With nothing left on that would call its maker. Playwright gives it a new, empty profile. */
export function launch() {
  const off = ["gpu", "quic", "background-networking", "component-update", "sync"];
  return chromium.launch({ executablePath, args: ["--no-first-run", ...off.map((name) => `--disable-${name}`)] });
}
