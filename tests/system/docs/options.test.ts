import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../../support/folders.ts";
import { apiOptions, commands } from "./options.ts";

const OPTIONS = apiOptions();
const COMMANDS = commands();

const platform = (section) => ["channels.md#Channels", `channels.md#${section}`];

/** Where the options under each path are described: pages of docs/reference/, or their sections by heading. */
const OWNERS = {
  defineAgent: ["agents.md#Options"],
  "defineAgent.limits": ["agents.md#Limits"],
  "defineAgent.people": ["agents.md#People"],
  "defineAgent.hooks": ["control.md#Hooks"],
  "defineAgent.model": ["models.md#Options"],
  "defineAgent.embeddingModel": ["models.md#Embeddings"],
  "defineAgent.transcriptionModel": ["models.md#Transcription"],
  defineTool: ["tools.md"],
  toolReturn: ["tools.md"],
  waitFor: ["waits.md"],
  heartbeat: ["schedules.md#Heartbeats"],
  trigger: ["triggers.md"],

  http: ["http.md", "sign-in.md"],
  telegram: platform("Telegram"),
  slack: platform("Slack"),
  discord: platform("Discord"),
  feishu: platform("Feishu and Lark"),
  whatsapp: platform("WhatsApp"),
  github: platform("GitHub"),
  channel: ["../guides/own-channel.md"],
  "channel.allow": ["channels.md#Who may talk"],

  agentTool: ["subagents.md"],
  gitDiff: ["git-diff.md"],
  handoff: ["staff.md#Takeover"],
  knowledge: ["knowledge.md"],
  mcp: ["mcp.md"],
  memory: ["memory.md"],
  reminders: ["schedules.md#Reminders"],
  runCode: ["code.md"],
  skills: ["skills.md"],
  webFetch: ["web-fetch.md"],
  workspace: ["workspace.md"],

  WakeloopAgent: ["stack.md"],
  crashTest: ["testing.md"],
  replay: ["testing.md"],
  scriptedModel: ["testing.md"],
  testAgent: ["testing.md"],
};

const ownerOf = (path) => Object.keys(OWNERS).findLast((owner) => path.startsWith(`${owner}.`));

/** Without its examples, since to use an option is not to describe it. */
function proseOf(place) {
  const [page, heading] = place.split("#");
  const text = readFileSync(join(CHECKOUT, "docs/reference", page), "utf8")
    .replace(/^```.*?^```$/gms, "")
    .replace(/ +/g, " ");
  if (heading === undefined) return text;
  const section = text.split(/^##? /m).find((each) => each.startsWith(`${heading}\n`));
  if (section === undefined) throw new Error(`${page} has no section "${heading}".`);
  return section;
}

/** The words that a text sets as code. */
const codeIn = (text) => (text.match(/`[^`]+`/g) ?? []).flatMap((span) => span.match(/[\w-]+/g) ?? []);

const optionsMissingFrom = (text, owner) =>
  OPTIONS.filter((path) => ownerOf(path) === owner && !codeIn(text).includes(path.split(".").at(-1)));

/** A command has a row in a table, and its own flags are there or in the rows below it whose first cell is empty. */
function commandsMissingFrom(text) {
  const entries = text.match(/^\| `.*\n(\| \|.*\n)*/gm);
  return COMMANDS.flatMap(({ name, flags }) => {
    const named = new RegExp(`^\\|[^|]*\`${name}[ \`]`);
    const own = entries.filter((entry) => named.test(entry)).join("");
    if (own === "") return [name];
    return flags
      .filter(({ flag, isShared }) => !codeIn(isShared ? text : own).includes(flag))
      .map(({ flag }) => `${name} ${flag}`);
  });
}

test("options are found however their types are put together", () => {
  expect(OPTIONS).toEqual(
    expect.arrayContaining([
      "defineAgent.limits.hops", // Partial
      "defineAgent.people.timezone", // a record's values
      "defineAgent.hooks.beforeReply", // a mapped type in an intersection
      "defineAgent.embeddingModel.baseUrl", // Pick
      "defineTool.formatPrompt", // a generic base
      "gitDiff.projectRoot", // a second overload
      "mcp.cwd", // a union
      "workspace.languageServers.extensions", // a list's items
      "WakeloopAgent.vpc", // a constructor
      "testAgent.send.user", // a method of the result
    ]),
  );
});

test("every option has a page that owns it, and every owner has options", () => {
  expect(OPTIONS.filter((path) => ownerOf(path) === undefined)).toEqual([]);
  expect(new Set(OPTIONS.map(ownerOf))).toEqual(new Set(Object.keys(OWNERS)));
});

test.each(Object.entries(OWNERS))("every option of %s is in %j", (owner, places) => {
  expect(optionsMissingFrom(places.map(proseOf).join("\n"), owner)).toEqual([]);
});

test("every command and flag is in cli.md", () => {
  expect(commandsMissingFrom(proseOf("cli.md"))).toEqual([]);
});

test("an option, a command or a flag whose row is taken out is missed", () => {
  const without = (place, start) => proseOf(place).replace(new RegExp(`^(\\| )+\`${start}.*\n`, "m"), "");
  const options = without("agents.md#Options", "embeddingModel");
  expect(optionsMissingFrom(options, "defineAgent")).toEqual(["defineAgent.embeddingModel"]);
  expect(commandsMissingFrom(without("cli.md", "secrets push"))).toEqual(["secrets push"]);
  // `chat` has a flag of this name too, whose row stays.
  expect(commandsMissingFrom(without("cli.md", "--session"))).toEqual(["run --session"]);
});
