import { spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { cpSync, mkdirSync, readdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { gate } from "../../support/agents.ts";
import { CHECKOUT, folderWith } from "../../support/folders.ts";
import { agentSource, clientOf, dev, TOKEN, until } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const DISK_BYTES = 8 * 1024 * 1024;
const noise = (chars) => randomBytes(chars / 2).toString("hex");

/** Arguments for `unshare` that give a command a small disk at `folder`, which no other process has there. */
function onSmallDisk(folder, ...command) {
  return ["-rm", "sh", "-c", `mount -t tmpfs -o size=${DISK_BYTES} disk "$0" && exec "$@"`, folder, ...command];
}

test("a full disk refuses messages, and the same host goes on once there is room, with nothing lost", async ({
  skip,
}) => {
  const [held, answer] = [gate(), noise(20_000)];
  let asked = 0;
  const model = await strictModel(async ({ messages }) => {
    asked += 1;
    return messages.at(-1).content === "Under way." ? held.opened : "Read.";
  });
  onTestFinished(model.close);
  const cwd = folderWith({ "agent.ts": agentSource({ model }) });
  const mount = join(cwd, "disk");
  mkdirSync(mount);
  if (spawnSync("unshare", onSmallDisk(mount, "true")).status !== 0)
    skip("A small disk of the test's own needs Linux's unshare, with user namespaces.");

  const command = [process.execPath, join(CHECKOUT, "dist/cli/main.js"), "dev", "--port", "0", "--data", "disk/data"];
  const env = { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: "true", WAKELOOP_TOKEN: TOKEN };
  const child = spawn("unshare", onSmallDisk(mount, ...command), { cwd, env });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output))
    child[name].on("data", (text) => {
      output[name] += text;
    });
  const host = clientOf(await until(() => /http:\/\/127\.0\.0\.1:\d+/.exec(output.stdout)?.[0]), TOKEN);
  const disk = `/proc/${child.pid}/root${mount}`;
  const { blocks, bsize } = statfsSync(disk);
  expect(blocks * bsize, "the disk to be filled is the small one").toBe(DISK_BYTES);

  expect((await host.post("first", { id: "1", text: "Under way." })).status).toBe(202);
  await until(() => asked === 1);
  expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(DISK_BYTES))).toThrow("ENOSPC");
  held.open(answer);
  await until(() => /stays queued.*E_DISK/.test(output.stderr));
  // The last goes by way of an object.
  const posts = [20_000, 10, 40_000].map((chars) => [`of-${chars}`, { id: "1", text: noise(chars) }]);
  for (const [session, body] of posts) expect((await host.post(session, body)).status, session).toBe(503);
  expect(readdirSync(join(disk, "data/objects"), { recursive: true }).join()).not.toContain(".partial");
  expect((await host.read("first")).status).toBe("working");

  rmSync(join(disk, "filler"));
  for (const [session, body] of posts) expect((await host.post(session, body)).status, session).toBe(202);
  const chats = (client) =>
    Promise.all(["first", ...posts.map(([session]) => session)].map((session) => client.answered(session, "1")));
  const before = await chats(host);
  expect(before.map((messages) => messages.map(({ text }) => text))).toEqual([
    ["Under way.", answer],
    ...posts.map(([, { text }]) => [text, "Read."]),
  ]);
  expect(output.stderr).not.toContain("was not caught");

  // What is written behind a torn record looks safe until the next start.
  child.kill("SIGSTOP");
  cpSync(join(disk, "data"), join(cwd, "copy"), { recursive: true });
  child.kill("SIGKILL");
  const again = await dev(cwd, {}, ["--data", "copy"]);
  for (const [index, session] of ["first", ...posts.map(([name]) => name)].entries())
    expect((await again.read(session)).messages).toEqual(before[index]);
});
