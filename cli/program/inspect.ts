import { type Command, Option } from "commander";
import { checkStage } from "../../infra/stage.ts";
import type { ConsoleOptions } from "../console/command.ts";
import type { ExportOptions } from "../export.ts";
import type { ForkOptions } from "../fork.ts";
import type { ReplayOptions } from "../replay.ts";
import type { TraceOptions } from "../trace.ts";
import { agent, data, deployed, examples, json, wholeNumber } from "./options.ts";

/** The commands that read one session's log. */
export function addInspectCommands(program: Command): void {
  const command = (name: string): Command =>
    program
      .command(name)
      .argument("<session>", "its name, as in http:ops")
      .addOption(agent)
      .addOption(data)
      .addOption(deployed)
      .addOption(json);

  command("trace")
    .summary("show what a session did, or one of its prompts")
    .description(
      "Show a session's latest turns as a waterfall of model calls, tool calls, waits and deliveries. Give the reference of a failure in place of the session to see that turn.",
    )
    .option("--limit <n>", "how many turns at most", wholeNumber(1, 100), 5)
    .option("--before <cursor>", "the page before the one that gave this")
    .addOption(
      new Option("--prompt <address>", "print the prompt of this model call instead").conflicts(["limit", "before"]),
    )
    .addOption(
      new Option("--output <call>", "print a page of this tool call's stored output instead").conflicts([
        "limit",
        "before",
        "prompt",
      ]),
    )
    .option("--from <offset>", "with --output, where the page begins", wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .addHelpText("after", examples("trace http:ops", "trace http:ops --prompt 12.0 --stage prod"))
    .action(async (session: string, options: TraceOptions) => (await import("../trace.ts")).trace(session, options));

  command("export")
    .summary("print a whole session")
    .description(
      "Print a session's conversation as Markdown or, with --json, every record with its stored outputs and files. It exits with 1 if any of it cannot be read.",
    )
    .option("--save-to <dir>", "also save each of the session's files in this folder")
    .addHelpText("after", examples("export http:ops > ops.md", "export http:ops --json --stage prod > ops.json"))
    .action(async (session: string, options: ExportOptions) =>
      (await import("../export.ts")).exportSession(session, options),
    );

  command("replay")
    .summary("run today's code against a past session")
    .description(
      "Run the agent against what the model and the tools said in a session. It asks no model, runs no tool and changes no session. It shows what has changed, and exits with 1 at the first break.",
    )
    .option("--save <file>", "also save it as a test, with secrets and people's ids replaced")
    .option("--against <file>", "the agent as it was, for a diff of the prompts")
    .addHelpText("after", examples("replay http:ops", "replay telegram:4711 --stage prod --save replays/refund.json"))
    .action(async (session: string, options: ReplayOptions) => (await import("../replay.ts")).replay(session, options));

  program
    .command("fork")
    .summary("copy a session's first turns")
    .description("Make a new session from the first turns of another, which stays as it is. Nothing pending is copied.")
    .argument("<session>", "its name, as in http:ops")
    .requiredOption("--at <turn>", "the last turn to copy: its number, from 1, or its reference")
    .requiredOption("--as <name>", "the new session, as in http:copy")
    .addOption(agent)
    .addOption(data)
    .option("--stage <name>", "fork a session of this deployment", checkStage)
    .option("--local", "with --stage, put the fork in the data folder, as giving --data does")
    .addOption(json)
    .addHelpText(
      "after",
      examples("fork http:ops --at 3 --as http:copy", "fork telegram:4711 --at 3 --as http:copy --stage prod --local"),
    )
    .action(async (session: string, options: ForkOptions, given: Command) => {
      const local = options.local || given.getOptionValueSource("data") === "cli";
      await (await import("../fork.ts")).fork(session, { ...options, local });
    });
}

export function addConsoleCommand(program: Command): void {
  program
    .command("console")
    .summary("see sessions, prompts and spend in a browser")
    .description(
      'Serve the console on 127.0.0.1, for a data folder or, with your AWS credentials, for a deployed agent. "wakeloop dev" serves one too.',
    )
    .addOption(agent)
    .addOption(data)
    .addOption(deployed)
    .option("--port <n>", "the port, or 0 for any that is free", wholeNumber(0, 65_535), 0)
    .addHelpText("after", examples("console", "console --stage prod --port 8788"))
    .action(async (options: ConsoleOptions) => (await import("../console/command.ts")).openConsole(options));
}
