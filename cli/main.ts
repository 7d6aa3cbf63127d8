#!/usr/bin/env node
import { createRequire } from "node:module";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { checkStage } from "../infra/stage.ts";
import type { ChatOptions } from "./chat.ts";
import type { ConnectOptions } from "./connect/index.ts";
import type { DevOptions } from "./dev.ts";
import { listTemplates, TEMPLATES } from "./init/catalog.ts";
import type { InitOptions } from "./init/index.ts";
import { addAwsCommands } from "./program/aws.ts";
import { addEvalCommand } from "./program/eval.ts";
import { addConsoleCommand, addInspectCommands } from "./program/inspect.ts";
import { addOperatorCommands } from "./program/operate.ts";
import { agent, data, examples, saveTo, stage, wholeNumber } from "./program/options.ts";
import type { RunOptions } from "./run.ts";
import { main } from "./terminal.ts";
import type { WorkerOptions } from "./worker.ts";

// Each command is imported when it is chosen, so that none pays for another's dependencies.

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const MODEL_HELP = `
The model comes from the agent, or from the environment or .env:
  OPENAI_MODEL      the model's id
  OPENAI_API_KEY    its key
  OPENAI_BASE_URL   a server that speaks Chat Completions, in place of OpenAI
With none of them, a scripted demo model answers.`;

const PLATFORMS = ["telegram", "slack", "discord", "feishu", "whatsapp", "github"];

function parsePlatform(text: string): string {
  const name = text.toLowerCase().replace(/^lark$/, "feishu");
  if (!PLATFORMS.includes(name)) throw new InvalidArgumentError(`Use one of ${PLATFORMS.join(", ")}.`);
  return name;
}

function parseTemplate(text: string): string {
  const name = text.toLowerCase();
  if (!Object.hasOwn(TEMPLATES, name)) throw new InvalidArgumentError(`Use one of these:\n${listTemplates()}`);
  return name;
}

function another(value: string, earlier: string[]): string[] {
  return [...earlier, value];
}

const program = new Command("wakeloop")
  .description("A durable LLM agent, on your machine or in your AWS account.")
  .version(version)
  .exitOverride()
  .showHelpAfterError("Add --help for the options.")
  .addHelpText("after", MODEL_HELP);

program
  .command("init")
  .summary("write a first agent into this folder")
  .description("Write an agent.ts from a template, with its tests and .env. It overwrites nothing.")
  .option("-y, --yes", "ask nothing, and take the defaults")
  .option("-t, --template <name>", "the agent to start from", parseTemplate)
  .addOption(new Option("--provider <name>", "whose model the agent uses").choices(["openai", "anthropic", "bedrock"]))
  .addHelpText("after", `\nTemplates:\n${listTemplates()}`)
  .addHelpText("after", examples("init", "init --template support", "init --yes --provider bedrock"))
  .action(async (options: InitOptions) => (await import("./init/index.ts")).init(options));

program
  .command("dev")
  .summary("serve the agent on this machine")
  .description(
    "Serve the agent on 127.0.0.1, with the same handlers as on AWS. It reloads when the agent's files or .env change, and unfinished turns resume on start.",
  )
  .addOption(agent)
  .option("--port <n>", "the port, or 0 for any that is free", wholeNumber(0, 65_535), 8787)
  .option("--poll", "fetch Telegram's updates, so that no public address is needed")
  .option("--workers", 'leave the tools that have runOn to "wakeloop worker NAME --data DIR"')
  .addOption(data)
  .addHelpText("after", `${examples("dev", "dev --agent bots/ops.ts --port 3000")}\n${MODEL_HELP}`)
  .action(async (options: DevOptions) => (await import("./dev.ts")).dev(options));

program
  .command("run")
  .summary("run one turn and print the answer")
  .description(
    "Run one turn. Progress goes to stderr and the answer to stdout. It exits with 1 on a failure or a limit, 2 if the session waits for an approval, an event or a person, and 3 if the agent is paused.",
  )
  .argument("[text...]", "the message, which may be left out beside a file")
  .addOption(agent)
  .addOption(data)
  .option("--session <id>", "continue this session (default: a new one)")
  .option("--file <path>", "attach a file of any kind; may be repeated", another, [])
  .option("--image <file>", "attach a PNG, JPEG, GIF or WebP; may be repeated", another, [])
  .addOption(saveTo)
  .addHelpText(
    "after",
    `${examples('run "Write a commit message for my changes." > message.txt', 'run "Chart this." --file sales.csv')}\n${MODEL_HELP}`,
  )
  .action(async (words: string[], options: RunOptions) => (await import("./run.ts")).run(words.join(" "), options));

program
  .command("chat")
  .summary("chat with the agent in the terminal")
  .description(
    "Chat in the terminal, with live progress. /attach PATH adds a file, /stop ends a turn, /new starts afresh, and /exit leaves.",
  )
  .addOption(agent)
  .addOption(data)
  .option("--session <id>", "the session to continue", "chat")
  .addOption(saveTo)
  .addHelpText("after", `${examples("chat", "chat --session ops")}\n${MODEL_HELP}`)
  .action(async (options: ChatOptions) => (await import("./chat.ts")).chat(options));

program
  .command("connect")
  .summary("set up a chat platform")
  .description("Ask for a platform's secrets, check them and save them in .env. With --url, also register the webhook.")
  .addArgument(new Argument("<platform>", PLATFORMS.join(", ")).argParser(parsePlatform))
  .addOption(agent)
  .option("--url <address>", "the public address at which the agent is running")
  .addOption(
    new Option("--stage <name>", "point it at this deployment, with the secrets that are stored there")
      .argParser(checkStage)
      .conflicts("url"),
  )
  .addHelpText(
    "after",
    examples("connect telegram", "connect slack --url https://agent.example.com", "connect github --stage prod"),
  )
  .action(async (name: string, options: ConnectOptions) => (await import("./connect/index.ts")).connect(name, options));

addAwsCommands(program);

program
  .command("worker")
  .summary("run a deployed agent's tools on this machine")
  .description(
    "Run the tools marked with this runOn, by polling their queue with your AWS credentials. It opens no port.",
  )
  .argument("<name>", "the worker's name")
  .addOption(agent)
  .addOption(stage)
  .addOption(new Option("--data <dir>", 'serve the "wakeloop dev --workers" on this folder instead').conflicts("stage"))
  .addHelpText("after", examples("worker laptop", "worker laptop --data .wakeloop"))
  .action(async (name: string, options: WorkerOptions) => (await import("./worker.ts")).worker(name, options));

addConsoleCommand(program);
addOperatorCommands(program);
addInspectCommands(program);
addEvalCommand(program);

await main(() => program.parseAsync());
