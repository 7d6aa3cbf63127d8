// Tries every template of `wakeloop init` in a project that has Wakeloop installed.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DEFAULT_TEMPLATE, TEMPLATES } from "../../../cli/init/catalog.ts";
import { until } from "../../support/processes.ts";
import { start, typed } from "./shell.ts";

/** What the demo model answers to the first command that each suggests. */
const ANSWERS = {
  assistant: /\d{4} at \d\d:\d\d:\d\d UTC/,
  support: /Oolong.*card ending in 1111/,
  "on-call": /Cache prices in memory/,
  research: /"finding":.*How is oolong made/,
  "pr-review": /I am the scripted demo model/,
  analyst: /North: 6.?412.5/,
  "team-assistant": /Remembered/,
  "status-watcher": /Created .*look at the service/,
  "web-chat": /search is slow/,
};

/** Each goes in a folder of its own, and they share the project's packages. It types what `init` says to. */
export async function tryTemplates(project) {
  expect([DEFAULT_TEMPLATE, ...Object.keys(ANSWERS)]).toEqual(Object.keys(TEMPLATES));
  const tests = [];
  for (const [name, answer] of Object.entries(ANSWERS)) {
    const cwd = join(project, "templates", `my-${name}`);
    mkdirSync(cwd, { recursive: true });
    const printed = await typed(cwd, `npx wakeloop init --yes --template ${name}`);
    const commands = (start) => printed.match(new RegExp(`(?<=^  )${start} .*`, "gm")) ?? [];

    for (const command of commands("npm install")) await typed(project, command);
    expect(await typed(cwd, commands("npx wakeloop run")[0])).toMatch(answer);
    for (const command of commands("node")) await servesItsPage(cwd, command);
    const [files] = commands("npx vitest run").map((command) => command.split(" ").slice(3));
    tests.push(...files.map((file) => join(cwd, file)));
  }
  // In one run, since each start of vitest costs more than most of these tests.
  const output = await typed(
    project,
    `npx vitest run --maxWorkers 1 --no-isolate --testTimeout 120000 ${tests.join(" ")}`,
  );
  expect(output).toMatch(new RegExp(`Test Files +${tests.length} passed`));
}

async function servesItsPage(cwd, command) {
  const run = start(cwd, `${command} --port 0`);
  const origin = await until(() => {
    if (run.isOver) throw new Error(run.screen);
    return /Open (\S+) to chat/.exec(run.stdout)?.[1];
  });
  // Built without its own tsconfig.json, the page would look for a global React.
  expect(await (await fetch(`${origin}/main.js`)).text()).toMatch(/\.jsxs?\)\("aside"/);
  const { agentUrl, token } = await (await fetch(`${origin}/sign-in`)).json();
  const response = await fetch(`${agentUrl}/v1/sessions`, { headers: { authorization: `Bearer ${token}` } });
  expect(await response.json()).toMatchObject({ sessions: [] });
  await run.interrupt();
}
