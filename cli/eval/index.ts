import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { compare, parseSaved } from "../../infra/eval/compare.ts";
import { toJunit } from "../../infra/eval/junit.ts";
import { checkReady, runSuite } from "../../infra/eval/run-suite.ts";
import { obstacleTo } from "../../infra/eval/stand-ins.ts";
import { loadSuite, readCaseFile, type Suite } from "../../infra/eval/suite.ts";
import { loadProject } from "../../infra/project/load-agent.ts";
import { type Agent, toolsOf } from "../../shared/agent/define-agent.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { sum } from "../../shared/base/text/tokens.ts";
import type { OperatorOptions } from "../storage.ts";
import { answer, printJson, tell, toInertJson } from "../terminal.ts";
import { checkWritable } from "./files.ts";
import { progressBar } from "./progress.ts";
import { showReport } from "./show.ts";

export interface EvalOptions extends OperatorOptions {
  only?: string;
  repeats?: number;
  concurrency: number;
  maxTokens?: number;
  threshold?: number;
  compare?: string;
  out?: string;
  junit?: string;
  add?: string;
  name?: string;
}

const EXIT_CODES = { passed: 0, failed: 1, incomplete: 2 };

export async function evaluate(file: string, options: EvalOptions): Promise<void> {
  if (options.add !== undefined) return (await import("./add.ts")).addCase(file, options.add, options);
  if ((options.stage ?? options.name) !== undefined)
    throw new WakeloopError("E_EVAL_OPTION", "--stage and --name go with --add. An eval itself runs on this machine.");
  const text = await readCaseFile(file);
  if (text === undefined)
    throw new WakeloopError(
      "E_EVAL_FILE",
      `There is no file ${resolve(file)}. Write one, or make one with --add SESSION.`,
    );
  const { agent } = await loadProject(options.agent);
  const suite = withOptions(await loadSuite(text, file, agent), options);
  const saved =
    options.compare === undefined ? undefined : parseSaved(await readCaseFile(options.compare), options.compare);
  checkReady(agent, suite, process.env);
  const outputs = [options.out, options.junit].filter((path) => path !== undefined);
  if (new Set([file, ...outputs].map((path) => resolve(path))).size <= outputs.length)
    throw new WakeloopError("E_EVAL_OUTPUT", "The cases, --out and --junit each need a file of their own. Rename one.");
  for (const path of outputs) await checkWritable(path);
  tellOfPrepares(agent, suite);

  const stop = new AbortController();
  // npm passes a Ctrl-C on to a process that has had it already, so a second one must not end it.
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stop.abort());
  const report = await runSuite(agent, suite, {
    env: process.env,
    concurrency: options.concurrency,
    signal: stop.signal,
    onRun: progressBar(sum(suite.cases, ({ repeats }) => repeats)),
  });

  const comparison = saved && compare(saved, report);
  if (options.json) printJson({ ...report, comparison });
  else answer(showReport(report, comparison));
  if (options.out !== undefined) await writeFile(options.out, `${toInertJson({ ...report, comparison }, 2)}\n`);
  if (options.junit !== undefined) await writeFile(options.junit, toJunit(report));
  process.exitCode = report.isInterrupted ? 130 : EXIT_CODES[report.verdict];
}

function withOptions(suite: Suite, { only = "", repeats, ...options }: EvalOptions): Suite {
  const cases = suite.cases
    .filter(({ name }) => name.toLowerCase().includes(only.toLowerCase()))
    .map((given) => ({ ...given, repeats: repeats ?? given.repeats }));
  if (cases.length === 0) throw new WakeloopError("E_EVAL_OPTION", `No case has "${only}" in its name. Change --only.`);
  const { threshold = suite.threshold, maxTokens = suite.maxTokens } = options;
  return { ...suite, cases, threshold, maxTokens };
}

/** The prompt then differs from the real one. */
function tellOfPrepares(agent: Agent, { cases }: Suite): void {
  for (const tool of toolsOf(agent).filter(({ prepare }) => prepare)) {
    const obstacle = cases.map((given) => obstacleTo(tool, given)).find(Boolean);
    if (obstacle)
      tell(`The prepare of ${tool.name} does not run, since the tool ${obstacle}. To run it, add the tool to "real".`);
  }
}
