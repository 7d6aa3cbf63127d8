import { expect, test } from "vitest";
import { manifestOf } from "../../../shared/agent/manifest.ts";
import { http } from "../../../shared/channels/index.ts";
import { secret } from "../../../shared/index.ts";
import { webhookApp } from "../../../shared/runtime/http/app.ts";
import { chatOn } from "../../shared/channels/harness.ts";
import { setUp } from "../../support/agents.ts";

/** Each as it is written inside a JSON string, in Latin-1, and as it should be read. */
const FLAWS = [
  ["half a surrogate pair", "\\ud83d", "\ufffd"],
  ["a pair the wrong way round", "\\ude00\\ud83d", "\ufffd\ufffd"],
  ["invalid UTF-8", "\xff\xc3", "\ufffd\ufffd"],
  ["U+FFFE, which SQS refuses", "\xef\xbf\xbe", "\ufffe"],
  ["U+0000", "\\u0000", "\0"],
];
const spoil = (json, flaw) => Buffer.from(Buffer.from(json).toString("latin1").replaceAll("FLAW", flaw), "latin1");

test.each(FLAWS)("http takes %s in a text, an id and a user", async (_name, flaw, read) => {
  const { bot, agent, model } = setUp(["Read."], { channels: [http({ token: secret("T") })], secrets: { T: "t" } });
  const response = await webhookApp(bot.host.cloud.ports(), manifestOf(agent)).request("/v1/sessions/test/messages", {
    method: "POST",
    headers: { authorization: "Bearer t" },
    body: spoil(JSON.stringify({ text: "aFLAWb", id: "iFLAW", user: "uFLAW" }), flaw),
  });
  expect([response.status, await response.json()]).toEqual([202, { id: `i${read}` }]);
  await bot.run();
  expect((await bot.read()).messages).toMatchObject([{ id: `i${read}`, text: `a${read}b` }, { text: "Read." }]);
  expect(model.requests[0].messages.at(-1).text).toContain(`a${read}b`);
});

test.each(["telegram", "slack", "discord", "whatsapp", "github", "feishu"])("%s takes each of them", async (name) => {
  const { platform } = await import(`../../shared/channels/${name}/fake.ts`);
  const { say, model } = await chatOn(platform, () => "Read.");
  expect(await say("a\ud83d b\ufffe c\ude00")).toEqual(["Read."]);
  expect(model.requests[0].messages.at(-1).text).toContain("a\ufffd b\ufffe c\ufffd");
});

test.each(FLAWS)("a platform's event may have %s in any of its fields", async (_name, flaw, read) => {
  const { platform } = await import("../../shared/channels/telegram/fake.ts");
  const { bot, agent, queued } = await chatOn(platform, []);
  const event = (mark) => ({
    ...{ kind: "message", id: `i${mark}`, conversation: `c${mark}`, target: `t${mark}`, text: `a${mark}` },
    sender: { id: `s${mark}`, name: `n${mark}` },
    attachments: [{ name: `f${mark}` }],
  });
  const telegram = { receive: ({ body }) => ({ incoming: [JSON.parse(new TextDecoder().decode(body))] }) };
  const app = webhookApp(bot.host.cloud.ports(), manifestOf(agent), { telegram });
  await app.request("/webhooks/telegram", { method: "POST", body: spoil(JSON.stringify(event("FLAW")), flaw) });
  expect(queued()).toMatchObject([{ session: `telegram:c${read}`, incoming: event(read) }]);
});

test("a platform's own receiver reads invalid UTF-8", async () => {
  const { platform } = await import("../../shared/channels/telegram/fake.ts");
  const { fake, exchange, model } = await chatOn(platform, ["Read."]);
  const webhook = fake.message({ user: "ana", text: "aFLAWb" });
  expect(await exchange({ ...webhook, body: spoil(webhook.body, "\xff") })).toEqual(["Read."]);
  expect(model.requests[0].messages.at(-1).text).toContain("a\ufffdb");
});
