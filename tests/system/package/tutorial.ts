// Follows docs/tutorial.md, block by block, as a reader would.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CloudFormation } from "@aws-sdk/client-cloudformation";
import { expect, vi } from "vitest";
import { awsAccount } from "../../infra/deploy/account.ts";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { CHECKOUT, folderWith, write } from "../../support/folders.ts";
import { hasMoto } from "../../support/moto.ts";
import { start } from "./shell.ts";

const read = (...path) => readFileSync(join(...path), "utf8");
const eventually = (check) => vi.waitFor(check, { timeout: 120_000, interval: 50 });

const READER_ID = "123456789";
const LAST_OPTION = 'webhookSecret: secret("TELEGRAM_WEBHOOK_SECRET")';
const AS_TERMINAL = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=true" };

/** Each fenced block, with the file that the words before it named last. */
function blocksOf(page) {
  return [...page.matchAll(/(.*?)^```(\w+)\n(.*?)^```$/gms)].map(([, prose, kind, text]) => ({
    kind,
    text,
    file: [...prose.matchAll(/`([\w.]+\.ts)`/g)].at(-1)?.[1],
  }));
}

/** Matches these lines, whole and in this order, among others. "…" stands for anything. */
function linesLike(text) {
  const literal = (part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const lines = text.split("\n").filter((line) => line !== "");
  return new RegExp(lines.map((line) => `^ *${line.trim().split("…").map(literal).join(".*")}$`).join("[^]*?"), "m");
}

/**
 * Returns the project's folder. It departs from the page only in that:
 * - `source` is installed, in place of the repository's URL;
 * - the Telegram channel gets the stand-in's `apiUrl`, and the reader is its user Ana;
 * - `dev` takes any free port;
 * - AWS is moto. Without one, it stops before the deploy.
 */
export async function followTutorial(source) {
  const telegram = await platform.start();
  const account = hasMoto() ? await awsAccount() : undefined;
  const toStandIn = (code) =>
    code.replace(LAST_OPTION, `${LAST_OPTION}, apiUrl: "${telegram.apiUrl}"`).replace(READER_ID, telegram.users.ana);
  let [cwd, latest, botMessage] = [folderWith(), undefined, undefined];

  async function type(command) {
    await latest?.interrupt();
    const [, folder] = /^cd (.*)/.exec(command) ?? [];
    if (folder !== undefined) {
      cwd = join(cwd, folder);
      return;
    }
    if (/wakeloop (connect|dev|deploy)/.test(command)) expect(read(cwd, "agent.ts")).toContain(telegram.apiUrl);
    if (command.includes("wakeloop dev")) {
      latest = start(cwd, `${command} --port 0 2>&1`);
      return;
    }
    const isOnAws = /deploy|destroy|--stage/.test(command);
    const env = isOnAws ? { ...account.moto.env, ...AS_TERMINAL, HOME: folderWith() } : {};
    latest = start(cwd, `${command.replace("git+URL-OF-THIS-REPOSITORY", source)} 2>&1`, env);
    const { stdin, stdout } = latest.child;
    stdout.on("data", (text) => {
      if (text.includes("(y/n)")) stdin.write("y\r");
      if (text.includes("(TELEGRAM_TOKEN):")) stdin.end(`${telegram.secrets.TELEGRAM_TOKEN}\n`);
    });
    const { code, screen } = await latest.ended;
    expect(code, `${command}\n${screen}`).toBe(screen.includes("May I run this?") && command.includes(" run ") ? 2 : 0);
    if (command.endsWith("deploy")) expect(telegram.webhook.url).toBe(`${account.url}webhooks/telegram`);
  }

  async function chat(line) {
    const [, who, words] = /^(You|You press|Bot): (.*)/.exec(line);
    if (who === "Bot") {
      const said = ({ text }) => text.replace(/\s+/g, " ");
      const pattern = linesLike(toStandIn(words));
      await eventually(() => expect(telegram.visible.map(said).join("\n")).toMatch(pattern));
      botMessage = telegram.visible.find((message) => pattern.test(said(message)));
      return;
    }
    const button = who === "You press" && botMessage.buttons.find(({ label }) => label === words);
    const { body } =
      who === "You" ? telegram.message({ user: "ana", text: words }) : telegram.press(botMessage, button, "ana");
    telegram.updates.push(JSON.parse(body));
  }

  function replaceIn(file, before, after) {
    const text = read(cwd, file);
    expect(text.split(before), `${file} has this once:\n${before}`).toHaveLength(2);
    write(cwd, { [file]: text.replace(before, () => after) });
  }

  const steps = {
    async sh(lines) {
      for (const line of lines) await type(line);
    },
    async text(_lines, { text }) {
      const check = () => expect(latest.screen).toMatch(linesLike(text.replace(":8787", ":…")));
      await (latest.isOver ? check() : eventually(check));
    },
    ts: (_lines, { file, text }) => write(cwd, { [file]: text }),
    diff(lines) {
      const without = (sign) => lines.flatMap((line) => (line[0] === sign ? [] : `${line.slice(1)}\n`)).join("");
      replaceIn("agent.ts", without("+"), toStandIn(without("-")));
    },
    dotenv(lines) {
      for (const line of lines) replaceIn(".env", `${line.split("=")[0]}=\n`, `${line}\n`);
    },
    async chat(lines) {
      for (const line of lines) await chat(line);
    },
  };
  for (const block of blocksOf(read(CHECKOUT, "docs/tutorial.md"))) {
    if (block.kind === "dotenv" && account === undefined) break;
    await steps[block.kind](block.text.trimEnd().split("\n"), block);
  }
  await latest.interrupt();

  expect(read(cwd, "agent.ts")).toBe(toStandIn(read(CHECKOUT, "examples/tutorial/agent.ts")));
  if (account !== undefined) {
    const { StackSummaries } = await new CloudFormation(account.moto.config).listStacks();
    const statuses = Object.fromEntries(StackSummaries.map(({ StackName, StackStatus }) => [StackName, StackStatus]));
    expect(statuses).toEqual({ CDKToolkit: "CREATE_COMPLETE", "wakeloop-shopping-dev": "DELETE_COMPLETE" });
  }
  return cwd;
}
