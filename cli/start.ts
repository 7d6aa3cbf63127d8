// `npm start`: the commit reviewer of examples/, on this repository or on another.
import { existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { loadProject } from "../infra/project/load-agent.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import { modelSettings, namesProvider } from "../shared/agent/model-settings.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { count } from "../shared/base/text/cut.ts";
import { estimateTokens } from "../shared/base/text/tokens.ts";
import { runTool } from "../shared/runtime/calls/run-tool.ts";
import { checkRepository, emptyTree } from "../shared/tools/git/git.ts";
import { withDoor } from "./hosting.ts";
import { main, tell } from "./terminal.ts";
import { INTERRUPTED, runTurn } from "./turn.ts";

interface Revisions {
  from?: string;
  to?: string;
  staged?: boolean;
}

interface Review {
  revisions: Revisions;
  files: number;
  tokens: number;
  /** The tool's own sentence on the untracked files that it did not read, if there are any. */
  leftOut?: string;
}

/** The tool's errors are written for a model, and have no codes. */
const CODES = [
  [/^There are no changes/, "E_NO_DIFF"],
  [/^".*" is not a revision/s, "E_REVISION"],
  [/ is not a git repository/, "E_NOT_REPOSITORY"],
] as const;

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

async function start(path: string | undefined, { yes, ...given }: Revisions & { yes?: boolean }): Promise<void> {
  // The agent and .env are loaded here, so that nothing in the other repository configures the model.
  process.chdir(CHECKOUT);
  const project = await loadProject("examples/commit-reviewer/agent.ts");
  const { agent } = project;
  const root = path === undefined ? CHECKOUT : resolve(process.env.INIT_CWD ?? ".", path);
  const { revisions, files, tokens, leftOut } = await measure(
    agent,
    root,
    path === undefined && Object.keys(given).length === 0,
    given,
  );

  if (files === 0)
    throw new WakeloopError(
      "E_NO_DIFF",
      `${leftOut} Nothing else changed. Change another file, or stage one that is only too large.`,
    );

  const window = agent.model.contextTokens.toLocaleString("en-US");
  tell(`Reviewing ${count(files, "file")} in ${root}: about ${count(tokens, "token")}, with a window of ${window}.`);
  if (leftOut !== undefined) tell(leftOut);
  if (namesProvider(agent.model, process.env)) {
    const { id, baseUrl } = modelSettings(agent.model, process.env);
    tell(`The code will be sent to ${id} at ${new URL(baseUrl).host}, which may charge for it.`);
    if (!yes && process.stdin.isTTY && !(await confirm())) return tell("Nothing was sent.");
  }

  const dataDir = mkdtempSync(join(tmpdir(), "wakeloop-"));
  process.on("exit", () => rmSync(dataDir, { recursive: true, force: true }));
  const range = Object.keys(revisions).length > 0 ? ` Call git_diff with ${JSON.stringify(revisions)}.` : "";
  await withDoor(project, dataDir, (door) => runTurn(door, "review", `Write a commit message for my changes.${range}`));
}

/** Moves into the repository, and runs the tool once by itself to learn what the model would read. */
async function measure(agent: Agent, root: string, isEverything: boolean, given: Revisions): Promise<Review> {
  if (!existsSync(root) || !statSync(root).isDirectory()) {
    throw new WakeloopError("E_NO_FOLDER", `There is no folder ${root}. Give the path of a git repository.`);
  }
  try {
    const repository = { root, signal: new AbortController().signal };
    await checkRepository(repository);
    process.chdir(root);
    const size: Review = {
      // The index holds every tracked file, and none that was merely left in the clone.
      revisions: isEverything ? { from: await emptyTree(repository), staged: true } : given,
      files: 0,
      tokens: 0,
    };
    for (const tool of agent.tools) {
      for await (const { origin, category } of runTool(tool, size.revisions)) {
        size.files += Number(category === "map");
        size.tokens += estimateTokens(String(origin));
        if (category !== "map") size.leftOut ??= /^Untracked files .*/.exec(String(origin))?.[0];
      }
    }
    return size;
  } catch (error) {
    const [, code = "E_GIT"] = CODES.find(([pattern]) => pattern.test(messageOf(error))) ?? [];
    throw new WakeloopError(code, messageOf(error));
  }
}

function confirm(): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<boolean>((decide) => {
    lines.on("SIGINT", () => {
      process.exitCode = INTERRUPTED;
      process.stderr.write("\n");
      decide(false);
    });
    lines.on("close", () => decide(false)).question("Go on? [y/N] ", (reply) => decide(/^y(es)?$/i.test(reply.trim())));
  }).finally(() => lines.close());
}

const program = new Command("npm start --")
  .description("Write an English and Chinese commit message for a diff of any size.")
  .argument("[path]", "a repository with uncommitted changes (default: all of this one)")
  .option("--from <revision>", "the older revision (default: HEAD)")
  .option("--to <revision>", "the newer revision (default: the working tree)")
  .option("--staged", "only what is staged for the next commit")
  .option("-y, --yes", "do not ask before using a real provider")
  .exitOverride()
  .action(start);

await main(() => program.parseAsync());
