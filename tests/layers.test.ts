import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "./support/folders.ts";

/** From the bottom up. */
const LAYERS = [
  "base",
  "agent",
  "engine",
  "storage",
  "models",
  "channels",
  "runtime",
  "inspect",
  "index.ts",
  "tools",
  "aws",
];
const SPECIFIER = /(?:\bfrom |^import |\bimport\()"([^"]+)"/gm;

function sourcesIn(folder) {
  return readdirSync(join(CHECKOUT, folder), { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => {
      const path = posix.join(folder, name.replaceAll("\\", "/"));
      return { path, text: readFileSync(join(CHECKOUT, path), "utf8") };
    });
}

const layerOf = (path) => (path.startsWith("shared/") ? path.split("/")[1] : undefined);
const sources = [...sourcesIn("shared"), ...sourcesIn("functions")];
const engine = sources.filter(({ path }) => layerOf(path) === "engine");
/** Type-only and dynamic imports count. */
const imports = sources.flatMap(({ path, text }) =>
  [...text.matchAll(SPECIFIER)].map(([, specifier]) => {
    const isOurs = specifier.startsWith(".");
    const target = isOurs ? posix.join(path, "..", specifier) : specifier;
    return { path, target, isOurs, from: layerOf(path), to: layerOf(target) };
  }),
);
const where = (holds) => imports.filter(holds).map(({ path, target }) => `${path} imports ${target}`);

test("shared/ holds the layers and nothing else", () => {
  expect(readdirSync(join(CHECKOUT, "shared")).sort()).toEqual(LAYERS.toSorted());
  expect(new Set(imports.map(({ from }) => from))).toEqual(new Set([...LAYERS, undefined]));
});

test("a layer imports only from those below it", () => {
  const isAbove = (to, from) => to === undefined || LAYERS.indexOf(to) > LAYERS.indexOf(from);
  expect(where(({ isOurs, from, to }) => isOurs && from !== undefined && isAbove(to, from))).toEqual([]);
});

test("the built-in tools reach the core only through the public API", () => {
  const allowed = ["tools", "index.ts", "base"];
  expect(where(({ isOurs, from, to }) => isOurs && from === "tools" && !allowed.includes(to))).toEqual([]);
});

test("channels call their platforms, and never storage", () => {
  expect(where(({ from, to }) => from === "channels" && to === "storage")).toEqual([]);
});

test("no function imports inspect", () => {
  expect(where(({ from, to }) => to === "inspect" && from !== "inspect")).toEqual([]);
});

test("only aws imports the AWS SDK", () => {
  expect(where(({ from, target }) => from !== "aws" && target.startsWith("@aws-sdk/"))).toEqual([]);
});

test("the engine is synchronous, and has no clock or randomness of its own", () => {
  const impure = /\basync\b|\bawait |\.then\(|Date\.now|new Date\(\)|Math\.random|\brandom(UUID|Bytes|Int)\b/;
  expect(engine.filter(({ text }) => impure.test(text)).map(({ path }) => path)).toEqual([]);
});

// The compiler lets such a call pass, and it would do nothing.
test("no rule that makes decisions is called without yield*", () => {
  const names = engine.flatMap(({ text }) =>
    [...text.matchAll(/(?:function\* |^ {2}\*)(\w+)/gm)].map(([, name]) => name),
  );
  const bare = new RegExp(`(?<!yield\\* (?:tx\\.|this\\.)?|function\\* |\\*)\\b(${names.join("|")})\\(`, "g");
  expect(names).toEqual(expect.arrayContaining(["decide", "perform", "commit"]));
  expect(engine.flatMap(({ path, text }) => text.match(bare)?.map((call) => `${path}: ${call}`) ?? [])).toEqual([]);
});

test("the rules see an agent only through the turn's config", () => {
  const holders = engine.filter(({ text }) => /\bAgent\b/.test(text)).map(({ path }) => posix.basename(path));
  expect(holders.sort()).toEqual(["config.ts", "decide.ts", "transaction.ts"]);
});
