import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../../support/folders.ts";

const read = (path) => readFileSync(join(CHECKOUT, path), "utf8");
const PAGES = [
  "README.md",
  "SECURITY.md",
  "CHANGELOG.md",
  ...readdirSync(join(CHECKOUT, "docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((path) => path.endsWith(".md"));
const examplesIn = (page) => [...read(page).matchAll(/(?:<!-- (\S+) -->\n)?```ts\n(.*?)^```$/gms)];
const proseOf = (page) => read(page).replace(/^```.*?^```$/gms, "");

/** As GitHub makes them from headings. */
const anchorsIn = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );

function leadsSomewhere(page, link) {
  const [path, anchor] = link.split("#").map(decodeURIComponent);
  const target = path === "" ? page : join(dirname(page), path);
  return existsSync(join(CHECKOUT, target)) && (anchor === undefined || anchorsIn(target).includes(anchor));
}

test.each(PAGES)("in %s, every TypeScript block is a file of examples/, and every link leads somewhere", (page) => {
  expect(read(page)).toMatch(/^# /);
  for (const [, file, code] of examplesIn(page))
    expect([file, code]).toEqual([expect.stringMatching(/^examples\//), read(file)]);
  const links = [...proseOf(page).matchAll(/\]\((?!https?:)([^)]+)/g)].map((match) => match[1]);
  expect(links.filter((link) => !leadsSomewhere(page, link))).toEqual([]);
});

test("the Chinese page on tools has the examples, sections and table rows of the English one", () => {
  const shape = (page) => [examplesIn(page).map(([, file]) => file), read(page).match(/^(#+|\|) /gm)];
  expect(shape("docs/reference/tools.md")[0].length).toBeGreaterThan(3);
  expect(shape("docs/reference/tools.zh.md")).toEqual(shape("docs/reference/tools.md"));
});

test("the README's index has every page", () => {
  const index = read("README.md");
  expect(PAGES.filter((page) => page !== "README.md" && !index.includes(`](${page})`))).toEqual([]);
});
