import { type Command, InvalidArgumentError, Option } from "commander";
import type { EvalOptions } from "../eval/index.ts";
import { agent, data, deployed, examples, json, wholeNumber } from "./options.ts";

function share(text: string): number {
  const value = /^\d*\.?\d+%?$/.test(text) ? Number.parseFloat(text) / (text.endsWith("%") ? 100 : 1) : Number.NaN;
  if (value <= 1) return value;
  throw new InvalidArgumentError("Use a number from 0 to 1, or a percentage such as 90%.");
}

export function addEvalCommand(program: Command): void {
  const ofARun = ["only", "repeats", "maxTokens", "threshold", "compare", "out", "junit", "json"];
  program
    .command("eval")
    .summary("score the agent on a file of cases")
    .description(
      "Run each case several times against the agent's real model, in memory, and print the pass rates. It exits with 1 under the threshold, and otherwise with 2 if some runs could not be scored.",
    )
    .argument("[file]", "the cases", "evals.yaml")
    .addOption(agent)
    .option("--only <text>", "only the cases that have this in their name")
    .option("--repeats <n>", "how often to run each case (default: the file's, or 5)", wholeNumber(1, 100))
    .option("--concurrency <n>", "how many runs at once", wholeNumber(1, 64), 4)
    .option(
      "--max-tokens <n>",
      "the cap for all runs and the judge (default: the file's, or 2000000)",
      wholeNumber(1, 1e12),
    )
    .option("--threshold <rate>", "the lowest pass rate that passes (default: the file's, or 1)", share)
    .option("--compare <file>", "compare with a run that --out has saved")
    .option("--out <file>", "save the run as JSON")
    .option("--junit <file>", "save the run as JUnit XML")
    .addOption(json)
    .addOption(
      new Option("--add <session>", "run nothing, and add this session to the file as a case").conflicts(ofARun),
    )
    .option("--name <text>", "with --add, the case's name")
    .addOption(data)
    .addOption(deployed)
    .addHelpText(
      "after",
      examples("eval --out before.json", "eval --compare before.json", "eval --add http:ops --stage prod"),
    )
    .action(async (file: string, options: EvalOptions) => (await import("../eval/index.ts")).evaluate(file, options));
}
