import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { Cleanup } from "../../../infra/local/cleanup.ts";
import { startCloud } from "../../../infra/local/cloud.ts";
import { openDataFolder } from "../../../infra/local/data-folder.ts";
import { serveFunctionUrl } from "../../../infra/local/function-url.ts";
import { localFunction } from "../../../infra/local/lambda.ts";
import { startMapping } from "../../../infra/local/mapping.ts";
import { settingsOf } from "../../../infra/settings.ts";
import { serveApi } from "../../shared/channels/harness.ts";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { CHECKOUT, folderWith } from "../../support/folders.ts";
import { dev, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const [AGENT, MODULE] = ["agent.ts", "mattermost.ts"].map((file) =>
  readFileSync(join(CHECKOUT, "examples/own-channel", file), "utf8"),
);

/** Mattermost's side. It is busy at the first reply. */
async function mattermost() {
  const [posts, statuses] = [[], [503]];
  const url = await serveApi(({ body }) => (statuses.length > 0 ? [statuses.pop(), {}] : [200, posts.push(body)]));
  const usual = { token: "the-token", post_id: "p1", channel_id: "c1", channel_name: "town", trigger_word: "bot:" };
  const write = async (agentUrl, fields) => {
    const body = new URLSearchParams({ ...usual, user_id: "u1", team_id: "YOUR_TEAM_ID", text: "bot: Hi", ...fields });
    return (await fetch(`${agentUrl}/webhooks/mattermost`, { method: "POST", body })).status;
  };
  return { posts, write, secrets: { MATTERMOST_TOKEN: usual.token, MATTERMOST_REPLY_URL: url } };
}

test("the example answers through dev, once, and only those whom it allows", async () => {
  const { posts, write, secrets } = await mattermost();
  const { url } = await dev(folderWith({ "agent.ts": AGENT, "mattermost.ts": MODULE }), secrets);
  expect(await write(url, { token: "wrong", post_id: "p0" })).toBe(401);
  for (const _ of ["first", "again"]) expect(await write(url, { text: "bot: Hello @all" })).toBe(200);
  await until(() => posts.length > 0);
  await write(url, { post_id: "p2", user_id: "u2", team_id: "another" });
  await until(() => posts.length > 1);
  expect(posts).toEqual([
    { channel: "town", text: expect.stringContaining("Hello @\u200ball") },
    { channel: "town", text: expect.stringContaining("mattermost:u2") },
  ]);
});

test.each([
  ["dev", undefined, /mattermost\.ts, does not exist\. Give its path/],
  ["synth", undefined, /mattermost\.ts, does not exist\. Give its path/],
  ["dev", MODULE.replace("export const receiver", "const receiver"), /has no receiver\. Add: export const receiver/],
  ["synth", MODULE.replace("async send", "async post"), /has no courier\. Add: export const courier = \{ send/],
  ["dev", "export const = 1;", /mattermost\.ts:1:14: .*Fix it/],
])("%s gives one clear message for a module that is missing or incomplete (%#)", async (command, module, message) => {
  const cwd = folderWith({ "agent.ts": AGENT, ...(module && { "mattermost.ts": module }) });
  const { code, stderr } = await wakeloop([command], { cwd });
  expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(message)]]);
});

test("each half is bundled into its own function alone, and the bundles answer both channels", async () => {
  const [own, fake, model] = [await mattermost(), await platform.start(), await strictModel(() => "**Bold** answer.")];
  const cleanup = new Cleanup();
  onTestFinished(() => cleanup.run().finally(() => vi.unstubAllEnvs()));
  cleanup.add(model.close);
  const agent = AGENT.replace("{ channel }", "{ channel, telegram }").replace(
    "channels: [",
    `model: { id: "strict", baseUrl: "${model.url}", contextTokens: 32_000 },
    channels: [telegram({ token: secret("TELEGRAM_TOKEN"), webhookSecret: secret("TELEGRAM_WEBHOOK_SECRET"),
      apiUrl: "${fake.apiUrl}", allow: ["${fake.users.ana}"] }),`,
  );
  const cwd = folderWith({ "src/agent.ts": agent, "src/mattermost.ts": MODULE });
  const { code, stdout, stderr } = await wakeloop(["synth", "--agent", "src/agent.ts", "--out", "out"], { cwd });
  expect(code, stderr).toBe(0);

  const resources = Object.entries(JSON.parse(readFileSync(stdout.trim(), "utf8")).Resources);
  const bundle = (name) => {
    const [, { Properties }] = resources.find(([key]) => new RegExp(`^Agent${name}[0-9A-F]{8}$`, "i").test(key));
    return join(cwd, "out", `asset.${Properties.Code.S3Key.replace(".zip", "")}`);
  };
  const holders = (marker) =>
    ["webhook", "step", "tool"].filter((name) =>
      readdirSync(bundle(name)).some(
        (file) => file.endsWith(".mjs") && readFileSync(join(bundle(name), file), "utf8").includes(marker),
      ),
    );
  expect(["trigger_word", "x-telegram-bot-api-secret-token"].map(holders)).toEqual(Array(2).fill(["webhook"]));
  expect(["Mattermost answered", "sendChatAction", "markedjs/marked"].map(holders)).toEqual(Array(3).fill(["step"]));
  expect(holders("tenant_access_token")).toEqual([]);

  const folder = await openDataFolder(folderWith());
  cleanup.add(() => folder.level.close());
  const secrets = new Map(
    Object.entries({ ...own.secrets, ...fake.secrets }).map(([name, value]) => [
      `${stderr.match(new RegExp(`(\\w+)/${name}\\b`))[1]}/${name}`,
      value,
    ]),
  );
  const settings = settingsOf({ tools: [] });
  const { env } = await startCloud({ agentName: "own-channel", settings, folder, env: {}, secrets }, cleanup);
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const load = async (name) => {
    const { handler } = await import(pathToFileURL(join(bundle(name), "index.mjs")).href);
    return localFunction(name, settings.functions[name], handler);
  };
  const runtime = { env, warn: console.warn };
  const server = await serveFunctionUrl(0, await load("webhook"));
  const step = startMapping(runtime, env.WAKELOOP_INBOX_URL, settings.queues.inbox, await load("step"));
  const tool = startMapping(runtime, env.WAKELOOP_WORK_URL, settings.queues.work, await load("tool"));
  cleanup.add(() => Promise.all([server.close(), step.stop(), tool.stop()]));

  await fetch(`${server.url}/webhooks/telegram`, { method: "POST", ...fake.message({ user: "ana", text: "Hi" }) });
  await own.write(server.url);
  await until(() => fake.visible.length > 0 && own.posts.length > 0);
  expect([fake.visible, own.posts]).toMatchObject([
    [{ text: "Bold answer.", isPlain: false }],
    [{ text: "**Bold** answer." }],
  ]);
});
