import type { Command } from "commander";
import type { CostOptions } from "../cost.ts";
import type { ForgetOptions } from "../forget.ts";
import type { SchedulesOptions } from "../schedules.ts";
import type { SessionsOptions } from "../sessions.ts";
import type { OperatorOptions } from "../storage.ts";
import { agent, data, deployed, examples, json, wholeNumber } from "./options.ts";

const SESSION = "its name, as in http:ops";

/** The commands for an agent that is running, here or on AWS. */
export function addOperatorCommands(program: Command): void {
  const command = (name: string, summary: string, description: string, ...lines: string[]): Command =>
    program
      .command(name)
      .summary(summary)
      .description(description)
      .addOption(agent)
      .addOption(data)
      .addOption(deployed)
      .addOption(json)
      .addHelpText("after", examples(...lines));

  command(
    "sessions",
    "list the sessions",
    "List the sessions, the latest first, with their status, people and spend, or search what was said in them.",
    "sessions",
    "sessions --person ana --stage prod",
    'sessions --search "late refund" --channel slack --since 2026-03-01',
  )
    .option("--search <text>", "only those in which one message has all these words")
    .option("--channel <name>", "only those of this channel")
    .option("--status <status>", "only those that are idle, working, waiting, paused or damaged")
    .option("--since <day>", "only what was said on this UTC day or later, as in 2026-03-01")
    .option("--until <day>", "only what was said on this UTC day or earlier")
    .option(
      "--read <n>",
      "how many sessions to search at most (default: all, or 2000 on a stage)",
      wholeNumber(1, 10_000_000),
    )
    .option("--person <name>", "only those in which this person has written")
    .option("--limit <n>", "how many at most", wholeNumber(1, 1000), 50)
    .option("--after <cursor>", "the page after the one that gave this")
    .action(async (options: SessionsOptions) => (await import("../sessions.ts")).sessions(options));

  command(
    "stop",
    "end a session's turn",
    "Do as /stop does, in any session, and wait until that has been admitted.",
    "stop http:ops --stage prod",
  )
    .argument("<session>", SESSION)
    .action(async (session: string, options: OperatorOptions) => (await import("../stop.ts")).stop(session, options));

  command(
    "takeover",
    "answer a session in the agent's place",
    "Silence the model in a session, end its turn, and show its latest messages. Run it again to read what has come since.",
    "takeover http:ops --stage prod",
  )
    .argument("<session>", SESSION)
    .action(async (session: string, options: OperatorOptions) =>
      (await import("../takeover.ts")).stepIn(session, { kind: "takeover" }, options),
    );

  command(
    "reply",
    "write to a session that is taken over",
    "Send a message as the agent, to the person of a session that is taken over.",
    'reply http:ops "Your refund is on its way."',
  )
    .argument("<session>", SESSION)
    .argument("<text...>", "the message")
    .action(async (session: string, words: string[], options: OperatorOptions) =>
      (await import("../takeover.ts")).stepIn(session, { kind: "reply", text: words.join(" ") }, options),
    );

  command(
    "release",
    "hand a session back to the agent",
    "End a takeover. The model is told what was said meanwhile.",
    "release http:ops",
  )
    .argument("<session>", SESSION)
    .action(async (session: string, options: OperatorOptions) =>
      (await import("../takeover.ts")).stepIn(session, { kind: "release" }, options),
    );

  command(
    "trigger",
    "fire a trigger by hand",
    "Queue an event for a trigger. It exits with 1 if the trigger has an eventPattern that the event does not match.",
    "trigger alarms event.json",
    "trigger alarms --stage prod < event.json",
  )
    .argument("<name>", "the trigger's name")
    .argument("[file]", "the event, as JSON (default: standard input)")
    .action(async (name: string, file: string | undefined, options: OperatorOptions) =>
      (await import("../trigger.ts")).trigger(name, file, options),
    );

  command(
    "pause",
    "hold all model requests",
    "Hold every model request. Messages are kept.",
    "pause --stage prod",
  ).action(async (options: OperatorOptions) => (await import("../pause.ts")).pause(options));

  command(
    "resume",
    "lift the pause",
    "Lift the pause, and answer the messages that were kept.",
    "resume --stage prod",
  ).action(async (options: OperatorOptions) => (await import("../pause.ts")).resume(options));

  command(
    "cost",
    "show what the model was paid for",
    "Show tokens by day, person, model, tool, cause and session, dollars where the models have prices, and what is left of each limit.",
    "cost",
    "cost --days 30 --stage prod",
  )
    .option("--days <n>", "how many UTC days, today included", wholeNumber(1, 366), 7)
    .option("--people <n>", "how many people to show, the dearest first", wholeNumber(1, 10_000_000), 20)
    .action(async (options: CostOptions) => (await import("../cost.ts")).cost(options));

  command(
    "schedules",
    "list heartbeats and reminders",
    "List the heartbeats and reminders, each with its next run and what became of its last.",
    "schedules",
    "schedules --resume status",
  )
    .option("--resume <name>", "first lift the pause or backoff of this one")
    .option("--cancel <id>", "first cancel this reminder, whoever set it")
    .action(async (options: SchedulesOptions) => (await import("../schedules.ts")).schedules(options));

  command(
    "redrive",
    "return dead letters to their queues",
    "Return dead letters to their queues now, also those that the sweep has given up on. It exits with 1 if some cannot be read.",
    "redrive --stage prod",
  ).action(async (options: OperatorOptions) => (await import("../redrive.ts")).redrive(options));

  command(
    "forget",
    "delete a session, or a person's data",
    "Delete a session with its sub-agents and reminders, or a person's private sessions, memories and reminders. It cannot be undone.",
    "forget http:ops",
    "forget --person ana --stage prod",
  )
    .argument("[session]", SESSION)
    .option("--person <name>", "a name in people, or an id such as telegram:4711")
    .option("-y, --yes", "do not ask first")
    .action(async (session: string | undefined, options: ForgetOptions) =>
      (await import("../forget.ts")).forget(session, options),
    );
}
