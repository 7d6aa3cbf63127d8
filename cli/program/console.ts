import type { Command } from "commander";
import type { ConsoleOptions } from "../console/command.ts";
import { agent, data, deployed, examples, wholeNumber } from "./options.ts";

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
