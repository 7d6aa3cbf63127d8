import { execSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { single } from "./single.ts";

const folderOf = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url));
const FOLDER = folderOf("peers");

/** Installs one of the packages in tests/bench, if its lock file is new. */
export function install(name = "peers") {
  const cwd = folderOf(name);
  const [lock, mark] = [readFileSync(join(cwd, "package-lock.json")), join(cwd, "node_modules/.installed")];
  if (existsSync(mark) && lock.equals(readFileSync(mark))) return;
  console.error(`Installing tests/bench/${name}.`);
  execSync("npm ci --no-audit --no-fund --loglevel=error", { cwd, stdio: ["ignore", 2, 2] });
  writeFileSync(mark, lock);
}

/**
 * The saver pins an old LangGraph, with which a reloaded tool result loses its call's id and the second turn fails.
 * This puts it on the current base class, whose serialiser is asynchronous. What it stores stays the same.
 */
const currentSaver = {
  name: "current-saver",
  setup(build) {
    build.onResolve({ filter: /^@langchain\/langgraph-checkpoint$/ }, ({ path, kind, importer }) =>
      importer.includes("@rwai") ? build.resolve(path, { kind, resolveDir: FOLDER }) : undefined,
    );
    build.onLoad({ filter: /@rwai.*esm.saver\.js$/ }, ({ path }) => ({
      resolveDir: dirname(path),
      contents: readFileSync(path, "utf8")
        .replace(/= (this\.serde\.dumpsTyped)/g, "= await $1")
        .replace(/writes\.map\((.*?\n {8}\})\);/s, "await Promise.all(writes.map(async $1));"),
    }));
  },
};

const ONE_ITEM = { sessions: { keys: ["pk"] } };

export const PEERS = [
  { name: "Vercel AI SDK", entry: "peers/ai-sdk.js", tables: ONE_ITEM },
  { name: "OpenAI Agents", entry: "peers/openai-agents.js", tables: ONE_ITEM },
  {
    name: "LangGraph",
    entry: "peers/langgraph.js",
    plugins: [currentSaver],
    tables: {
      checkpoints: { keys: ["thread_id", "checkpoint_id"] },
      writes: { keys: ["thread_id_checkpoint_id_checkpoint_ns", "task_id_idx"] },
    },
  },
  {
    name: "Mastra",
    entry: "peers/mastra.js",
    tables: { mastra: { keys: ["pk", "sk"], indexes: { gsi1: ["gsi1pk", "gsi1sk"], gsi2: ["gsi2pk", "gsi2sk"] } } },
  },
].map((peer) => ({ ...single({ ...peer, install }), isPeer: true }));
