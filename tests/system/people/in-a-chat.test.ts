import { expect, test } from "vitest";
import { sendToInbox } from "../../../shared/storage/queue/send.ts";
import { toolStore } from "../../../shared/storage/store.ts";
import { memory, reminders } from "../../../shared/tools/index.ts";
import { chatOn } from "../../shared/channels/harness.ts";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { gate, setUp, textIn, tool } from "../../support/agents.ts";

/** Makes the call that a message spells out, and repeats its result. */
const obey = ({ messages }) => {
  const { text } = messages.at(-1);
  const call = /\{"call".*\}$/.exec(text)?.[0];
  return call ? JSON.parse(call) : text;
};
const calling = (call, input) => JSON.stringify({ call, input });

test("someone keeps their memories when they are listed by an alias, and unlisted again", async () => {
  const { bot, agent, model } = await chatOn(platform, obey, { allow: "anyone", people: {}, tools: [memory()] });
  let id = 0;
  const say = async (people, text) => {
    bot.host.agent = { ...bot.host.agent, people };
    const sender = { id: "11", aliases: ["alias"] };
    const incoming = { kind: "message", id: String(++id), conversation: "11", target: "11", sender, text };
    const queued = { kind: "incoming", session: "telegram:11", channel: "telegram", incoming, atMs: bot.clock.now() };
    await sendToInbox(bot.host.cloud.ports(), agent.name, queued);
    await bot.run();
    return model.requests.at(-1).messages.at(-1).text;
  };
  const listed = { ana: { ids: ["telegram:alias"] } };
  await say({}, calling("remember", { text: "Likes oolong." }));
  await say(listed, calling("remember", { text: "Has a cat." }));
  for (const people of [listed, {}]) expect(await say(people, calling("recall", { query: "" }))).toMatch("2 of 2");
});

test("what format 1 kept under a name follows a rename, though nobody has written since the upgrade", async () => {
  const read = tool("read", async (_input, { store }) => (await store.get("key"))?.value ?? "Nothing.");
  const { bot } = setUp(obey, { tools: [read], people: { ana: { ids: ["http:a"] } } });
  await toolStore(bot.host.cloud.ports(), "test", "ana").put("key", "Hers.");
  await bot.clock.advance(15 * 60_000);
  bot.host.agent = { ...bot.host.agent, people: { anna: { ids: ["http:a"] }, ana: { ids: ["http:c"] } } };
  expect(await bot.send(calling("read"), { user: "c" })).toEqual(["Nothing."]);
  expect(await bot.send(calling("read"), { user: "a" })).toEqual(["Hers."]);
});

test.each([true, false])(
  "a reminder that waits for a busy session is dropped if it is cancelled: %s",
  async (cancels) => {
    const release = gate();
    const slow = tool(
      "slow",
      async (_input, { schedules }) => {
        await release.opened;
        if (cancels) await schedules.cancel((await schedules.list())[0].id);
        return "Over.";
      },
      { timeoutSeconds: 600 },
    );
    const { bot, model } = setUp(obey, { tools: [reminders(), slow] });
    await bot.send(calling("create_reminder", { text: "Tea.", every: "15m" }));
    await bot.clock.advance(14 * 60_000);
    await bot.post(calling("slow"));
    await bot.clock.advance(3 * 60_000);
    release.open();
    await bot.run();
    expect(textIn(model.requests.at(-1)).includes("[A reminder")).toBe(!cancels);
    expect((await bot.read()).status).toBe("idle");
  },
);
