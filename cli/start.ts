// `npm start`: the commit reviewer of examples/, on this repository or on another.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { loadProject } from "../infra/project/load-agent.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import { runTool } from "../shared/drive/run-tool.ts";
import { messageOf, WakeloopError } from "../shared/errors.ts";
import { modelSettings, namesProvider } from "../shared/model/settings.ts";
import { count } from "../shared/text/cut.ts";
import { estimateTokens } from "../shared/text/tokens.ts";
import { checkRepository, emptyTree } from "../shared/tools/git/git.ts";
import { withDoor } from "./hosting.ts";
import { main, tell } from "./terminal.ts";
import { runTurn } from "./turn.ts";

interface Revisions {
  from?: string;
  to?: string;
}

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

async function start(path: string | undefined, { yes, ...given }: Revisions & { yes?: boolean }): Promise<void> {
  // The agent and .env are loaded here, so that nothing in the other repository configures the model.
  process.chdir(CHECKOUT);
  const project = await loadProject("examples/commit-reviewer/agent.ts");
  const { agent } = project;
  const root = path === undefined ? CHECKOUT : resolve(process.env.INIT_CWD ?? ".", path);
  const { revisions, files, tokens } = await measure(
    agent,
    root,
    path === undefined && !given.from && !given.to,
    given,
  );

  const window = agent.model.contextTokens.toLocaleString("en-US");
  tell(`Reviewing ${count(files, "file")} in ${root}: about ${count(tokens, "token")}, with a window of ${window}.`);
  if (namesProvider(agent.model, process.env)) {
    const { id } = modelSettings(agent.model, process.env);
    tell(`${id} will read about ${count(tokens, "token")}, which your provider may charge for.`);
    if (!yes && process.stdin.isTTY && !(await confirm())) return tell("Nothing was sent.");
  }

  const dataDir = mkdtempSync(join(tmpdir(), "wakeloop-"));
  process.on("exit", () => rmSync(dataDir, { recursive: true, force: true }));
  const range = Object.keys(revisions).length > 0 ? ` Call git_diff with ${JSON.stringify(revisions)}.` : "";
  await withDoor(project, dataDir, (door) => runTurn(door, "review", `Write a commit message for my changes.${range}`));
}

/** Moves into the repository, and runs the tool once by itself to learn what the model would read. */
async function measure(
  agent: Agent,
  root: string,
  isEverything: boolean,
  given: Revisions,
): Promise<{ revisions: Revisions; files: number; tokens: number }> {
  try {
    const repository = { root, signal: new AbortController().signal };
    await checkRepository(repository);
    process.chdir(root);
    const size = { revisions: isEverything ? { from: await emptyTree(repository) } : given, files: 0, tokens: 0 };
    for (const tool of agent.tools) {
      for await (const { origin, category } of runTool(tool, size.revisions)) {
        size.files += Number(category === "map");
        size.tokens += estimateTokens(String(origin));
      }
    }
    return size;
  } catch (error) {
    throw new WakeloopError("E_NO_DIFF", messageOf(error));
  }
}

function confirm(): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<boolean>((decide) => {
    lines.on("close", () => decide(false)).question("Go on? [y/N] ", (reply) => decide(/^y(es)?$/i.test(reply.trim())));
  }).finally(() => lines.close());
}

const program = new Command("npm start --")
  .description("Write an English and Chinese commit message for a diff of any size.")
  .argument("[path]", "a repository with uncommitted changes (default: all of this one)")
  .option("--from <revision>", "the older revision (default: HEAD)")
  .option("--to <revision>", "the newer revision (default: the working tree)")
  .option("-y, --yes", "do not ask before using a real provider")
  .exitOverride()
  .action(start);

await main(() => program.parseAsync());
