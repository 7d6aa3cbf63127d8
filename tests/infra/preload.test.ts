import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../support/folders.ts";

const FOLDERS = ["shared/runtime/step", "shared/runtime/calls", "shared/storage"];

function loadedBy(path, pattern) {
  const names = [...readFileSync(join(CHECKOUT, path), "utf8").matchAll(pattern)].map(([, name]) => name);
  return names.map((name) => (name.startsWith(".") ? join(dirname(path), name) : name));
}

test("whatever a step or a call loads on first use is loaded before the clock skips", () => {
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(join(CHECKOUT, folder), { recursive: true }).map((name) => join(folder, name)),
  );
  const wanted = files.flatMap((path) => (path.endsWith(".ts") ? loadedBy(path, /await import\("(.+?)"\)/g) : []));
  expect(wanted.length).toBeGreaterThan(5);
  expect(loadedBy("infra/memory/preload.ts", /import\("(.+?)"\)/g)).toEqual(expect.arrayContaining(wanted));
});
