import { cpSync, existsSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { FORMAT_MAX } from "../../shared/storage/version.ts";
import { dev, until } from "../support/processes.ts";
import { calling } from "./agent.ts";
import { LETTER, localProject } from "./local.ts";
import { SAMPLES, writeSample } from "./sample.ts";
import { playScenes } from "./scenes.ts";

// Makes the sample of the current format, after `npm run build`: npx vitest run --mode sample

const YEAR_MS = 365 * 86_400_000;
/** These name the machine, or would hide the rest from git. A host makes them again. */
const LEFT_OUT = [".gitignore", "wakeloop-host.json", "LOG", "LOG.old", "LOCK"];

/** A year ago, so that its reminder is due whenever it is opened. */
async function killedDataFolder() {
  const { model, cwd } = await localProject((text) => text.endsWith("Are you there?"));
  const earlier = `const { now } = Date; Date.now = () => now() - ${YEAR_MS};`;
  const host = await dev(cwd, { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(earlier)}` });
  const moves = [
    calling("remember", { text: "Ana drinks oolong tea." }),
    calling("create_reminder", { text: "Water the plants.", in: "2h" }),
  ];
  for (const [index, text] of moves.entries()) {
    await host.post("done", { id: `m${index}`, user: "ana", text });
    await host.answered("done", `m${index}`);
  }
  await host.post("count", { id: "one", text: calling("count") });
  await until(async () => JSON.stringify(await host.read("count")).includes("Counting"));
  await host.post("asking", { id: "one", text: "Are you there?" });
  await until(() => model.requests.at(-1).messages.at(-1).content.endsWith("Are you there?"));
  await host.post("asking", { id: "two", text: LETTER });
  await host.kill();
  return join(cwd, ".wakeloop");
}

test(`make the sample of format ${FORMAT_MAX}`, async () => {
  const folder = join(SAMPLES, String(FORMAT_MAX));
  expect(
    existsSync(folder),
    `${folder} exists, and a released sample is never rewritten. Add a format to ADDITIONS.`,
  ).toBe(false);
  const [{ host, chats }, data] = [await playScenes(), await killedDataFolder()];
  writeSample(folder, host, chats);
  cpSync(data, join(folder, "folder"), { recursive: true, filter: (path) => !LEFT_OUT.includes(basename(path)) });
});
