import { expect, onTestFinished, test } from "vitest";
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

test("a provider gets it as the message's first line, and each request begins with the one before", async () => {
  const server = await strictModel(() => "Yes.");
  onTestFinished(server.close);
  const model = { id: "m", baseUrl: `${server.url}/v1`, contextTokens: 32_000 };
  const bot = testAgent(defineAgent({ name: "test", instructions: "Be of use.", model, people }));
  await bot.send("What day is tomorrow?", { user: "ana" });
  await bot.clock.advance(86_400_000);
  await bot.send("And now?", { user: "ana" });
  const [first, second] = server.requests.map(({ messages }) => messages);
  expect(second.slice(0, 2)).toEqual(first);
  expect(second.map(({ content }) => content)).toEqual([
    "Be of use.",
    expect.stringMatching(
      /^\[Sent by "ana" on Tuesday 2030-01-01 13:00 \(Pacific\/Auckland\)\.\]\nWhat day is tomorrow\?$/,
    ),
    "Yes.",
    expect.stringMatching(/^\[Sent by "ana" on Wednesday 2030-01-02 .*\nAnd now\?$/),
  ]);
});
