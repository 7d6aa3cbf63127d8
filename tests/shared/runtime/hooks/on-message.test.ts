import { setTimeout } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { secretsOf } from "../../../../infra/secrets.ts";
import { defineAgent, heartbeat, secret } from "../../../../shared/index.ts";
import { gate, setUp, textIn } from "../../../support/agents.ts";
import { pdfWith } from "../../../support/files.ts";
import { platform as github } from "../../channels/github/fake.ts";
import { chatOn } from "../../channels/harness.ts";
import { platform as slack } from "../../channels/slack/fake.ts";
import { platform as telegram } from "../../channels/telegram/fake.ts";
import { timelineOf } from "../../inspect/support.ts";
import { CARD, FAILURES, mask, sendInTime, watchWrites } from "./support.ts";

const masking = { onMessage: ({ text }) => ({ text: mask(text) }) };
const prompts = (model) => model.requests.map(textIn).join("\n");

test.each([
  ["a short message", `It is ${CARD}.`],
  ["one that waits in the bucket", `It is ${CARD}.${" More.".repeat(8000)}`],
  ["one that is read in batches", `${"Words. ".repeat(20_000)}It is ${CARD}.${" More.".repeat(20_000)}`],
  ["one that looks like a stop", `Please /stop charging ${CARD}`],
])("what it masks is never written, and the model gets the rest: %s", async (_what, text) => {
  const { bot, model } = setUp(["Thanks."], { hooks: masking, window: 30_000 });
  const written = watchWrites(bot);
  expect(await bot.send(text)).toEqual(["Thanks."]);
  expect((await bot.read()).messages[0].text).toBe(mask(text));
  expect([written(), prompts(model)].map((all) => [all.includes("[card]"), all.includes(CARD)])).toEqual(
    Array(2).fill([true, false]),
  );
  expect((await timelineOf(bot)).turns[0].request).toContain("[changed by onMessage]");
});

test("the same search finds the number where there is no hook", async () => {
  const { bot } = setUp(["Thanks."]);
  const written = watchWrites(bot);
  await bot.post(`It is ${CARD}.${" More.".repeat(8000)}`);
  expect(written()).toContain(CARD);
});

test("it gets the turn's fields, its secrets and real time, and may change nothing", async () => {
  const seen = [];
  const hooks = {
    secrets: { key: secret("KEY") },
    onMessage: async (given) => void seen.push(await setTimeout(20, given)),
  };
  const { bot, model } = setUp(["Hello."], { hooks, secrets: { KEY: "k" } });
  await bot.send("Hi.", { user: "ana" });
  const turn = { person: { id: "http:ana", claims: {} }, session: "http:test", isGroup: false, now: expect.any(Date) };
  expect(seen).toMatchObject([
    { ...turn, text: "Hi.", isQuoted: false, secrets: { key: "k" }, signal: { aborted: false } },
  ]);
  expect(model.requests[0].messages.at(-1).text).toBe("Hi.");
});

test("a hook's secrets go only to the functions that run it", () => {
  const kindsFor = (name) => {
    const agent = defineAgent({ name: "test", hooks: { secrets: { key: secret("KEY") }, [name]: () => {} } });
    return secretsOf(agent, {}).flatMap(({ kind, name }) => (name === "KEY" ? kind : []));
  };
  expect(["onMessage", "beforeTool", "afterTool", "beforeReply"].map(kindsFor)).toEqual([
    ["model", "tool"],
    ["model"],
    ["model", "tool"],
    ["model"],
  ]);
});

test("a reply answers with no request, and the model never sees that message", async () => {
  const onMessage = ({ text }) =>
    /hours/.test(text) ? { reply: "9 to 5.", text: /keep/.test(text) ? mask(text) : undefined } : undefined;
  const { bot, model } = setUp(["Hello."], { hooks: { onMessage } });
  const written = watchWrites(bot);
  for (const text of [`Your hours? ${CARD}`, `Your hours? keep ${CARD}`, "Hi."]) await bot.send(text);
  expect((await bot.read()).messages.map(({ text }) => text)).toEqual([
    ...["(The words of this message were not kept.)", "9 to 5."],
    ...["Your hours? keep [card]", "9 to 5.", "Hi.", "Hello."],
  ]);
  expect([model.requests.length, /hours/.test(prompts(model)), written().includes(CARD)]).toEqual([1, false, false]);
});

test("a message that comes again is not put to the hook again", async () => {
  let calls = 0;
  const { bot } = setUp([], { hooks: { onMessage: () => ({ reply: `Verdict ${++calls}.` }) } });
  expect(await bot.send("Hi.", { id: "m" })).toEqual(["Verdict 1."]);
  await bot.clock.advance(600_000);
  expect([await bot.send("Hi.", { id: "m" }), calls]).toEqual([[], 1]);
});

test.each(FAILURES)(
  "if it %s, the message is neither read nor kept, and commands still work",
  async (_how, failing) => {
    const { bot, model } = setUp([], { hooks: { onMessage: failing("text") } });
    const written = watchWrites(bot);
    expect(await sendInTime(bot, `It is ${CARD}.`)).toEqual([
      expect.stringMatching(/^E_HOOK_FAILED: .* send it again/),
    ]);
    expect([model.requests, written().includes(CARD), written().includes("The hook onMessage failed")]).toEqual([
      [],
      false,
      true,
    ]);
    expect(await bot.send("/new")).toEqual(["Started a new conversation."]);
  },
);

test("a missing secret fails it too, and the log names it", async () => {
  const { bot } = setUp([], { hooks: { ...masking, secrets: { key: secret("KEY") } } });
  expect(await bot.send("Hi.")).toEqual([expect.stringContaining("E_HOOK_FAILED")]);
  expect(bot.host.warnings).toEqual([expect.stringContaining("KEY is not set")]);
});

test("a message that it empties is no call for help, and a /stop still ends a request", async () => {
  const { bot, model } = setUp([() => gate().opened], { hooks: { onMessage: () => ({ text: "" }) } });
  await bot.post("Hi.");
  await bot.clock.advance(100);
  expect(await sendInTime(bot, "/stop")).toEqual(["Stopped."]);
  expect(model.requests[0].messages.at(-1).text).toBe("(withheld)");
});

test("our own remark on an attachment is not given to it, and so cannot pass for the sender's words", async () => {
  const seen = [];
  const onMessage = ({ text }) => seen.push(text) && { text: `Checked: ${text}` };
  const { bot, model } = setUp(["Done."], { hooks: { onMessage } });
  await bot.send("Look.", { files: [{ name: "a.bin", data: Uint8Array.of(0, 1, 2, 255) }] });
  expect(seen).toEqual(["a.bin", "Look."]);
  expect(model.requests[0].messages.at(-1).text).toMatch(/^Checked: Look\.\s+\[An attachment could not be read/);
});

test("a flood is refused without the hook, and keeps no words", async () => {
  let calls = 0;
  const hooks = { onMessage: (given) => ++calls && masking.onMessage(given) };
  const { bot } = setUp(() => "Yes.", { hooks, limits: { messagesPerMinute: 2 } });
  const written = watchWrites(bot);
  for (let sent = 0; sent < 10; sent++) await bot.post(CARD);
  await bot.run();
  expect([calls, written().includes(CARD)]).toEqual([2, false]);
});

test("a schedule's message is the agent's own, and does not pass it", async () => {
  const heartbeats = [heartbeat({ name: "look", every: "1d", prompt: "Look.", to: "http:test" })];
  const { bot } = setUp(["Seen."], { heartbeats, hooks: { onMessage: () => ({ reply: "No." }) } });
  await bot.fire("look");
  expect((await bot.read()).messages).toMatchObject([{ text: "Seen." }]);
});

describe("on a platform", () => {
  const file = (name, bytes) => ({ files: [{ name, bytes: Buffer.from(bytes), kind: "document" }] });

  test.each([
    ["what it replies to", { replyTo: `Mine is ${CARD}.` }],
    ["a text file", file("message.txt", `Mine is ${CARD}.`)],
    ["one in UTF-16", file("message.txt", Buffer.from(`\ufeffMine is ${CARD}.`, "utf16le"))],
  ])("it also masks %s", async (_what, more) => {
    const { say, bot, model } = await chatOn(telegram, ["Thanks."], { hooks: masking });
    const written = watchWrites(bot);
    expect(await say("See this.", more)).toEqual(["Thanks."]);
    expect([prompts(model).includes("Mine is [card]."), written().replaceAll("\0", "").includes(CARD)]).toEqual([
      true,
      false,
    ]);
  });

  test.each([
    ["that is read", "Words."],
    ["that cannot be read", Buffer.alloc(64, 1)],
  ])("and the name of a file %s", async (_what, bytes) => {
    const { say, bot, model } = await chatOn(telegram, ["Thanks."], { hooks: masking });
    const written = watchWrites(bot);
    await say("See this.", file(`${CARD}.dat`, bytes));
    expect([prompts(model).includes("[card].dat"), written().includes(CARD)]).toEqual([true, false]);
  });

  test.each([["[Attached: x] A rude word."], ["[An image was here] A rude word."]])(
    "the sender's words are never taken for a quotation: %s",
    async (text) => {
      const onMessage = ({ text, isQuoted }) => (!isQuoted && text.includes("rude") ? { reply: "No." } : undefined);
      const { say } = await chatOn(telegram, () => "Thanks.", { hooks: { onMessage } });
      expect(await say(text, { replyTo: "Hello." })).toEqual(["No."]);
    },
  );

  test.each([telegram, github])(
    "a /stop with more to it still ends a request on $name, and leaves no more",
    async (platform) => {
      const { fake, deliver, bot, model, texts } = await chatOn(platform, [() => gate().opened], { hooks: masking });
      const written = watchWrites(bot);
      await deliver(fake.message({ user: "ana", text: "Go.", isAddressed: true }));
      await bot.run(() => model.requests.length === 1);
      await deliver(fake.message({ user: "ana", text: "/stop", isAddressed: true, replyTo: `Mine is ${CARD}.` }));
      const sentAtMs = bot.clock.now();
      await bot.run(() => texts().length > 0);
      expect([texts(), bot.clock.now() - sentAtMs < 10_000, written().includes(CARD)]).toEqual([
        ["Stopped."],
        true,
        false,
      ]);
    },
  );

  test("and the text of a document", async () => {
    const { say, model } = await chatOn(telegram, ["Thanks."], { hooks: masking });
    await say("See this.", file("bill.pdf", pdfWith(`Mine is ${CARD}.`)));
    expect(prompts(model)).toContain("Mine is [card].");
  });

  test("and a thread's earlier posts", async () => {
    const { say, fake, bot, model } = await chatOn(slack, ["Thanks."], { hooks: masking });
    const written = watchWrites(bot);
    fake.post(`Mine is ${CARD}.`);
    await say("What now?", { place: "thread" });
    expect([prompts(model).includes("Mine is [card]."), written().includes(CARD)]).toEqual([true, false]);
  });

  test("its reply is not sent where the agent only overheard the message", async () => {
    const hooks = { onMessage: ({ text }) => (text.includes("hours") ? { reply: "9 to 5." } : undefined) };
    const { say } = await chatOn(slack, ["Hello."], { hooks });
    await say("Hi.", { place: "thread" });
    expect(await say("What are your hours, Bo?", { place: "thread", isAddressed: false })).toEqual([]);
    expect(await say("And your hours?", { place: "thread" })).toEqual(["9 to 5."]);
  });

  test("and an edit, which is none if only the masked words are new", async () => {
    const { fake, exchange, say, bot, model } = await chatOn(telegram, () => "Thanks.", { hooks: masking });
    const written = watchWrites(bot);
    const first = fake.message({ user: "ana", text: `Mine is ${CARD}.` });
    await exchange(first);
    await exchange(fake.edit(first, { text: `Mine is ${CARD}.` }));
    await say("Well?");
    expect(prompts(model)).not.toContain("edited");
    await exchange(fake.edit(first, { text: `Hers is ${CARD}.` }));
    await say("Well?");
    expect([prompts(model).includes("Hers is [card]."), written().includes(CARD)]).toEqual([true, false]);
  });

  test("a quotation or a file that it would answer is left out, and the message is still read", async () => {
    const hooks = { onMessage: ({ text }) => (text.includes("rude") ? { reply: "No." } : undefined) };
    const { say, model } = await chatOn(telegram, () => "Thanks.", { hooks });
    expect(await say("See this.", { replyTo: "A rude word." })).toEqual(["Thanks."]);
    expect(await say("And this.", file("a.txt", "A rude word."))).toEqual([
      expect.stringContaining("I may not take"),
      "Thanks.",
    ]);
    expect(prompts(model)).not.toContain("rude");
  });
});
