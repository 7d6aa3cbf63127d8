import { expect, test } from "vitest";
import { platform } from "../../shared/channels/slack/fake.ts";
import { emulated } from "../../support/emulator.ts";
import { folderWith } from "../../support/folders.ts";
import { dev, platformAgent, until, wakeloop } from "../../support/processes.ts";

const agentFor = (apiUrl) =>
  platformAgent("slack", { token: "SLACK_TOKEN", signingSecret: "SLACK_SIGNING_SECRET" }, { apiUrl }, "UANA");

test("connect prints the manifest with the agent's address, and the remaining steps", async () => {
  const { apiUrl, secrets } = await platform.start();
  const cwd = folderWith({ "agent.ts": agentFor(apiUrl) });
  const input = `${secrets.SLACK_TOKEN}\n${secrets.SLACK_SIGNING_SECRET}\n`;
  expect(await wakeloop(["connect", "slack", "--url", "https://agent.invalid"], { cwd, input })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/"request_url": "https:\/\/agent.invalid\/webhooks\/slack".*@loop.*App Manifest/s),
  });
});

// The emulator cannot be made to send events, so the fake signs them.
test("a mention is answered once in its thread, and a refusal reaches the operator", async () => {
  const { url, call } = await emulated("slack", {
    tokens: { anas: { login: "ana" }, bots: { login: "loop" } },
    slack: { users: [{ name: "ana" }, { name: "loop" }] },
  });
  const fake = await platform.start();
  const run = await dev(folderWith({ "agent.ts": agentFor(`${url}/api`) }), { ...fake.secrets, SLACK_TOKEN: "bots" });
  const mention = async (text, fields) => {
    const webhook = fake.message({ user: "ana", place: "group", isAddressed: true, text, fields });
    expect((await fetch(`${run.url}/webhooks/slack`, { method: "POST", ...webhook })).status).toBe(200);
  };
  const { channel, ts } = await call("anas", "/api/chat.postMessage", { channel: "general", text: "Hello there" });
  for (const type of ["message", "app_mention"]) await mention("Hello there", { type, channel, ts });
  const repliesUpTo = (words) =>
    until(async () => {
      const { messages } = await call("anas", "/api/conversations.replies", { channel, ts });
      const replies = messages.slice(1).filter(({ blocks }) => blocks[0].block_id !== "preview");
      return replies.at(-1)?.blocks[0].text.includes(words) && replies.map(({ blocks }) => blocks);
    });
  await repliesUpTo("Hello there");
  await mention("/stop", { channel, thread_ts: ts });
  expect(await repliesUpTo("nothing to stop")).toMatchObject([[{ type: "markdown" }], [{ type: "markdown" }]]);

  await mention("Hello?", { channel: "CGONE" });
  await until(() => /could not be delivered.*channel_not_found/.test(run.stderr));
});
