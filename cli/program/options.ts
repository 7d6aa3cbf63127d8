import { InvalidArgumentError, Option } from "commander";
import { checkStage, DEFAULT_STAGE } from "../../infra/stage.ts";

// What several commands take.

export const agent = new Option("--agent <file>", "the file whose default export is the agent").default("agent.ts");
export const data = new Option("--data <dir>", "the folder that keeps sessions and queues").default(".wakeloop");
export const saveTo = new Option(
  "--save-to <dir>",
  "the folder for files that the agent sends (default: a new temporary one)",
);
export const stage = new Option("--stage <name>", "which deployment of the agent")
  .argParser(checkStage)
  .default(DEFAULT_STAGE);
export const maxConcurrency = new Option(
  "--max-concurrency <n>",
  "the most steps at once, and the most tool calls",
).argParser(wholeNumber(2, 1000));

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  wakeloop ${line}`).join("\n")}`;
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Use a number from ${min} to ${max}.`);
  };
}

/** For a command that works on the data folder unless it is given a stage. */
export const deployed = new Option("--stage <name>", "work on this deployment, in place of the data folder")
  .argParser(checkStage)
  .conflicts("data");
export const json = new Option("--json", "print JSON");
