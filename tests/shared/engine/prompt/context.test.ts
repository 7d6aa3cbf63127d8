import { expect, onTestFinished, test } from "vitest";
import { sendJson } from "../../../../infra/local/loopback.ts";
import { testAgent } from "../../../../infra/testing/index.ts";
import { contextOf } from "../../../../shared/engine/prompt/context.ts";
import { defineAgent } from "../../../../shared/index.ts";
import { strictModel } from "../../../support/strict-model.ts";

const people = { ana: { ids: ["http:ana"], timezone: "Pacific/Auckland" } };
const UNKNOWN = "(UTC). Their time zone is not known.";

test.each([
  [{ sender: { id: "http:ana" } }, '[Sent by "ana" on Friday 2027-01-01 01:30 (Pacific/Auckland).]'],
  [
    { sender: { id: "http:ana" }, atMs: Date.parse("2027-06-30T12:30Z") },
    '[Sent by "ana" on Thursday 2027-07-01 00:30 (Pacific/Auckland).]',
  ],
  [{ sender: { id: "chat:7", name: 'Bo"]\n' } }, `[Sent by "Bo\\"]\\n" on Thursday 2026-12-31 12:30 ${UNKNOWN}]`],
  [{ sender: { id: "http:" } }, `[Sent on Thursday 2026-12-31 12:30 ${UNKNOWN}]`],
  [{ sender: { id: "http:ana" }, replyTo: { isGroup: true } }, "[Sent on Friday 2027-01-01 01:30 (Pacific/Auckland).]"],
  [{ sender: { id: "http:ana" }, run: {} }, undefined],
])("%j is introduced by %s", (message, line) => {
  expect(contextOf(people, { atMs: Date.parse("2026-12-31T12:30Z"), replyTo: null, ...message })).toBe(line);
});

test("a provider gets it just before the message, and each request begins with the one before", async () => {
  const server = await strictModel(() => "Yes.");
  onTestFinished(server.close);
  const model = { id: "m", baseUrl: `${server.url}/v1`, contextTokens: 32_000 };
  const bot = testAgent(defineAgent({ name: "test", instructions: "Be of use.", model, people }));
  await bot.send("What day is tomorrow?", { user: "ana" });
  await bot.clock.advance(86_400_000);
  await bot.send("And now?", { user: "ana" });
  const [first, second] = server.requests.map(({ messages }) => messages);
  expect(second.slice(0, 3)).toEqual(first);
  expect(second.map(({ content }) => content)).toEqual([
    "Be of use.",
    '[Sent by "ana" on Tuesday 2030-01-01 13:00 (Pacific/Auckland).]',
    "What day is tomorrow?",
    "Yes.",
    '[Sent by "ana" on Wednesday 2030-01-02 13:00 (Pacific/Auckland).]',
    "And now?",
  ]);
});

test.each([
  [400, "Conversation roles must alternate user/assistant/user/assistant/..."],
  [500, "After the optional system message, conversation roles must alternate user/assistant/user/assistant/..."],
  [400, "deepseek-reasoner does not support successive user or assistant messages"],
])("a server that answers %i, %j, gets it in the message from then on", async (status, message) => {
  const refuse = (response) => sendJson(response, status, { error: { message } });
  const server = await strictModel(({ messages }) => (messages.at(-2)?.role === "user" ? refuse : "Yes."));
  onTestFinished(server.close);
  const bot = testAgent(defineAgent({ name: "test", model: { id: "m", baseUrl: `${server.url}/v1` } }));
  expect([await bot.send("Hi"), await bot.send("Again")]).toEqual([["Yes."], ["Yes."]]);
  expect(server.requests).toHaveLength(3);
  expect(server.requests[2].messages.at(-1).content).toMatch(/^\[Sent on .*\]\n\nAgain$/);
});
