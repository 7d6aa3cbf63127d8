// knowledge() on the manual of PostgreSQL 15, and on ten copies of it: hits, build time, size, search time and memory.
// Searches run by keywords alone, in the bundle of the `tool` function, in a process of their own.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const MB = 1_048_576;
const COLD_STARTS = 5;
const USAGE = `Name the folder of the manual's HTML pages, and perhaps the numbers of copies. On Debian 12:
  apt-get download postgresql-doc-15 && dpkg -x postgresql-doc-15_*.deb /tmp/manual
  npm run bench:knowledge -- /tmp/manual/usr/share/doc/postgresql-doc-15/html`;
const AGENT = `import { defineAgent, runTool } from "wakeloop";
import { knowledge } from "wakeloop/tools";
const tool = knowledge({ folder: "manual" });
globalThis.search = async (query) => { for await (const { origin } of runTool(tool, { query })) return origin; };
export default defineAgent({ name: "bench", tools: [tool] });`;

/** What the handler needs to load. It is never invoked. */
const LAMBDA = Object.fromEntries(
  ["TABLE", "BUCKET", "SECRETS_PATH", "INBOX_URL", "WORK_URL", "INBOX_DEAD_URL", "WORK_DEAD_URL"]
    .map((name) => `WAKELOOP_${name}`)
    .concat("AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    .map((name) => [name, "unused"]),
);

const QUESTIONS = readFileSync(new URL("knowledge-questions.txt", import.meta.url), "utf8")
  .split("\n")
  .filter((line) => line !== "" && !line.startsWith("#"))
  .map((line) => line.split(" | "));
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const peakMb = () => Math.round(process.resourceUsage().maxRSS / 1024);

const STEPS = {
  async build(folder) {
    const { loadProject } = await import("../../dist/infra/project/load-agent.js");
    const { bundleFunction } = await import("../../dist/infra/cdk/bundle.js");
    const start = performance.now();
    const project = await loadProject(join(folder, "agent.ts"));
    const seconds = Math.round((performance.now() - start) / 1000);
    await bundleFunction("tool", project, folder);
    const passages = [...project.built.parts].flatMap(([id, json]) => (id.includes("-text-") ? JSON.parse(json) : []));
    const textMb = passages.reduce((bytes, { text }) => bytes + Buffer.byteLength(text), 0) / MB;
    return { seconds, passages: passages.length, textMb, peakMb: peakMb() };
  },

  async search(folder, from, to, asked = "question") {
    await import(pathToFileURL(join(folder, "tool", "index.mjs")).href);
    const [idleMb, answers] = [peakMb(), []];
    for (const [question, query, pages] of QUESTIONS.slice(Number(from), Number(to))) {
      const start = performance.now();
      const text = await globalThis.search({ question, query }[asked]);
      const ms = performance.now() - start;
      const found = Array.from(text.matchAll(/^\[\d+\/([\w-]+)\.html/gm), ([, page]) => page);
      answers.push({ ms, chars: text.length, rank: found.findIndex((page) => pages.split(" ").includes(page)) });
    }
    return { answers, idleMb, peakMb: peakMb() };
  },
};

function apart(...step) {
  const env = { ...process.env, ...LAMBDA, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true" };
  const options = { env, stdio: ["ignore", "pipe", "inherit"] };
  return JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), "--step", ...step], options));
}

function measure(manual, copies) {
  const folder = mkdtempSync(join(tmpdir(), "wakeloop-knowledge-"));
  const sizeMb = (name) =>
    readdirSync(join(folder, name), { recursive: true }).reduce(
      (bytes, each) => bytes + statSync(join(folder, name, each)).size,
      0,
    ) / MB;
  try {
    for (let copy = 0; copy < copies; copy++) cpSync(manual, join(folder, "manual", `${copy}`), { recursive: true });
    writeFileSync(join(folder, "agent.ts"), AGENT);
    const built = apart("build", folder);
    const { answers, idleMb, peakMb } = apart("search", folder, 0, QUESTIONS.length);
    const colds = Array.from({ length: COLD_STARTS }, (_, at) => apart("search", folder, at, at + 1).answers[0].ms);
    const warm = answers.slice(1).map(({ ms }) => ms);
    const hits = (asked, top) => `${asked.filter(({ rank }) => rank >= 0 && rank < top).length} of ${asked.length}`;
    const [tuning, unseen] = [0, 1].map((parity) => answers.filter((_, at) => at % 2 === parity));
    const queries = copies === 1 && apart("search", folder, 0, QUESTIONS.length, "query").answers;
    return {
      "Files, MB": sizeMb("manual").toFixed(1),
      "Text, MB": built.textMb.toFixed(1),
      Passages: built.passages,
      "Reading and indexing, s": built.seconds,
      "Memory of the build, MB": built.peakMb,
      "The tool function, unzipped, MB": sizeMb("tool").toFixed(1),
      "Cold search, median, ms": Math.round(median(colds)),
      "Warm search, median, ms": Math.round(median(warm)),
      "Warm search, slowest, ms": Math.round(Math.max(...warm)),
      "Memory before a search, MB": idleMb,
      "Memory at most, MB": peakMb,
      "A result, median, characters": median(answers.map(({ chars }) => chars)),
      // Copies of one page would crowd the others out.
      ...(copies === 1 && {
        "In the top five, tuning questions": hits(tuning, 5),
        "In the top five, unseen questions": hits(unseen, 5),
        "In the top five, a model's queries": hits(queries, 5),
        "First, tuning questions": hits(tuning, 1),
        "First, unseen questions": hits(unseen, 1),
        "First, a model's queries": hits(queries, 1),
      }),
    };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const [first, ...rest] = process.argv.slice(2);
if (first === "--step") console.log(JSON.stringify(await STEPS[rest[0]](...rest.slice(1))));
else if (first === undefined || !existsSync(join(first, "sql-select.html"))) {
  console.error(USAGE);
  process.exitCode = 1;
} else {
  for (const copies of rest.length > 0 ? rest.map(Number) : [1, 10]) {
    console.log(`Copies of the manual: ${copies}`);
    console.table(measure(resolve(first), copies));
  }
}
