import { handle } from "hono/aws-lambda";
import { describe, expect, test, vi } from "vitest";
import { heartbeat, toolReturn } from "../../../shared/index.ts";
import { gate, textIn, tool } from "../../support/agents.ts";
import { PNG, pdfWith } from "../../support/files.ts";
import { docxWith } from "../../support/office.js";
import { everyday } from "./everyday.ts";
import { chatOn } from "./harness.ts";
import { uploads } from "./uploads.ts";

const DAY_MS = 86_400_000;
const echo = ({ messages }) => `Heard ${messages.at(-1).text.split("\n").at(-1)}`;
const storageDown = () => Promise.reject(new Error("down"));

/** What every platform must do. Each one's test file runs it against its own fake. */
export function behavesAsAChannel(platform) {
  const chat = (script = echo, options) => chatOn(platform, script, options);
  const testIf = (feature) => (platform.can.includes(feature) ? test : () => {});
  receiving(platform, chat, testIf);
  access(chat, testIf);
  sending(chat, testIf);
  liveliness(chat, testIf);
  attachments(chat, testIf);
  uploads(platform);
  heartbeats(chat, testIf);
  everyday(chat, testIf, platform);
}

function receiving(platform, chat, testIf) {
  describe("receiving", () => {
    test("a message is durable before it is acknowledged, with no platform call, and is answered once", async () => {
      const { fake, deliver, exchange, queued, bot } = await chat();
      const webhook = fake.message({ user: "ana", isAddressed: true, text: "你好 😀" });
      expect((await deliver(webhook)).status).toBe(200);
      expect([queued().length, fake.calls]).toEqual([1, []]);
      expect(await exchange(webhook)).toEqual(["Heard 你好 😀"]);
      await bot.clock.advance(7 * DAY_MS);
      expect(await exchange({ ...webhook, ...fake.sign(webhook.body, webhook.headers) })).toEqual([]);
    });

    test("a bad or missing signature gets 401 and queues nothing", async () => {
      const { fake, deliver, queued } = await chat();
      const { headers, body } = fake.message({ user: "ana", isAddressed: true, text: "Hello" });
      const forge = (change) =>
        Object.entries(headers).map(([name, value]) => [
          name,
          /signature$|signature-(256|ed)|secret/i.test(name) ? change(value) : value,
        ]);
      const flipped = forge((value) => value.slice(0, -1) + (value.endsWith("0") ? "1" : "0"));
      for (const forged of [flipped, forge((value) => value.slice(0, 5)), forge(() => ""), {}]) {
        expect((await deliver({ headers: forged, body })).status).toBe(401);
      }
      expect(queued()).toEqual([]);
    });

    test.each(["not JSON", "[]", '{"surprise":1}'])("the signed body %s gets 200 and a log line", async (body) => {
      const { fake, deliver, queued, bot } = await chat();
      expect((await deliver({ body, ...fake.sign(body) })).status).toBe(200);
      expect([queued(), bot.host.warnings]).toEqual([
        [],
        [expect.stringContaining(`${platform.name} webhook was ignored`)],
      ]);
    });

    testIf("redelivery")("what cannot be queued gets a 5xx, and its retry is answered", async () => {
      const { fake, deliver, exchange } = await chat();
      const webhook = fake.message({ user: "ana", isAddressed: true, text: "again" });
      expect(
        (await deliver(webhook, (action, perform) => (action === "send inbox" ? storageDown() : perform()))).status,
      ).toBe(503);
      expect(await exchange(webhook)).toEqual(["Heard again"]);
    });

    test("a Function URL event works with a base64 body and any header case", async () => {
      const { fake, appWith, bot, texts } = await chat();
      const { headers, body } = fake.message({ user: "ana", isAddressed: true, text: "naïve 中文" });
      const { statusCode } = await handle(appWith())({
        ...{ version: "2.0", rawPath: `/webhooks/${platform.name}`, rawQueryString: "", isBase64Encoded: true },
        headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toUpperCase(), value])),
        body: Buffer.from(body).toString("base64"),
        requestContext: { domainName: "agent.invalid", http: { method: "POST" } },
      });
      await bot.run();
      expect([statusCode, texts()]).toEqual([200, ["Heard naïve 中文"]]);
    });

    testIf("noise")("own messages, edits and service events start no turn", async () => {
      const { fake, exchange, model } = await chat(echo, { allow: "anyone" });
      expect(fake.noise().length).toBeGreaterThan(1);
      for (const webhook of fake.noise()) expect(await exchange(webhook)).toEqual([]);
      expect(model.requests).toEqual([]);
    });

    testIf("groups")("in a group it answers when addressed, and knows who is speaking", async () => {
      const { say, model, fake } = await chat();
      // Where every conversation is a thread, a mention brings what was said in it before.
      const elsewhere = platform.can.includes("direct") ? "group" : "thread";
      if (platform.can.includes("noise"))
        expect(await say("Just chatting", { place: elsewhere, isAddressed: false })).toEqual([]);
      expect(await say("Hello", { place: "group", user: "bo" })).toEqual(["Heard Hello"]);
      expect(model.requests.map(textIn)).toEqual([
        `Be of use.\n[From "bo", ${platform.name}:${fake.users.bo}]\n${fake.about ?? ""}Hello`,
      ]);
    });

    testIf("threads")("a thread is a session of its own, and is answered in place", async () => {
      const { say, model, fake } = await chat();
      await say("Outside", { place: "group" });
      await say("First", { place: "thread" });
      await say("Second", { place: "thread" });
      expect(textIn(model.requests[2])).toMatch(/^(?!.*Outside).*First.*Second$/s);
      expect(fake.visible.map(({ place }) => place)).toEqual(["group", "thread", "thread"]);
    });

    test("commands cost no tokens, and other text with a slash is a message", async () => {
      const { say, model, fake } = await chat();
      const place = platform.can.includes("threads") ? "thread" : undefined;
      expect(await say("/help", { place })).toEqual([expect.stringMatching(/\/stop.*\/new.*\/status.*\/approve/s)]);
      expect(await say("/status", { place })).toEqual([
        expect.stringMatching(new RegExp(`Idle.*${fake.users.ana}`, "s")),
      ]);
      expect(await say("/stop", { place })).toEqual([expect.stringContaining("nothing to stop")]);
      expect(await say("/new", { place })).toEqual(["Started a new conversation."]);
      expect(model.requests).toEqual([]);
      expect(await say("/etc/hosts is what", { place })).toEqual(["Heard /etc/hosts is what"]);
    });
  });
}

function access(chat) {
  describe("who may talk", () => {
    test("a stranger costs no tokens, leaves no log, and is told their id once a day", async () => {
      const { say, model, fake, bot } = await chat();
      const told = [expect.stringContaining(`:${fake.users.stranger}`)];
      expect(await say("Hello", { user: "stranger" })).toEqual(told);
      await bot.clock.advance(DAY_MS - 60_000);
      expect(await say("Hello?", { user: "stranger" })).toEqual([]);
      await bot.clock.advance(60_000);
      expect(await say("Hello!", { user: "stranger" })).toEqual(told);
      expect(model.requests).toEqual([]);
      const kinds = [...bot.host.cloud.table.partitions.keys()].map((pk) => pk.split("#")[0]);
      // The marks of arrival hold only times and digests, for an hour.
      expect(kinds.sort()).toEqual(["people", "stop", "stranger"]);
    });

    test("allow opens the channel to a list, a workspace or anyone", async () => {
      const { users, workspace } = (await chat()).fake;
      const whoIsAnswered = async (allow) => {
        const { say } = await chat(echo, { allow, people: {} });
        const replies = [];
        for (const user of Object.keys(users))
          replies.push(...(await say(user, { user, place: user === "stranger" || !workspace ? undefined : "group" })));
        return replies.flatMap((text) => /^Heard (\w+)/.exec(text)?.[1] ?? []);
      };
      expect(await whoIsAnswered(undefined)).toEqual([]);
      expect(await whoIsAnswered([users.bo])).toEqual(["bo"]);
      expect(await whoIsAnswered("anyone")).toEqual(["ana", "bo", "stranger"]);
      if (workspace) expect(await whoIsAnswered({ workspace })).toEqual(["ana", "bo"]);
    });

    test("a person is the same person on another channel", async () => {
      const count = tool("count", async (_, { store }) => {
        const visits = ((await store.get("visits"))?.value ?? 0) + 1;
        await store.put("visits", visits);
        return `visit ${visits}`;
      });
      const { say, bot } = await chat([{ call: "count" }, echo, { call: "count" }, echo], { tools: [count] });
      await bot.send("Count.", { user: "ana" });
      expect(await say("Count.")).toEqual(["Heard visit 2"]);
    });
  });
}

function sending(chat, testIf) {
  const words = Array.from({ length: 9000 }, (_, index) => `word${index}`);
  const long = `**Start**\n\n${words.map((word, index) => word + (index % 50 === 49 ? "\n\n" : " ")).join("")}`;
  const wordsIn = (texts) => texts.join("\n").match(/word\d+/g);

  describe("sending", () => {
    test("a long reply arrives whole and in order, and a rate limit is waited out by timer", async () => {
      const { fake, deliver, bot, texts } = await chat([long]);
      fake.faults.push(undefined, "rate-limit");
      await deliver(fake.message({ user: "ana", isAddressed: true, text: "Go." }));
      await bot.run(() => fake.faults.length === 0 && bot.host.cloud.queues.inbox.messages.size === 0);
      expect(texts()).toHaveLength(1);
      await bot.run();
      expect(wordsIn(texts())).toEqual(words);
    });

    test("the model's text pings nobody", async () => {
      const { say } = await chat([
        '@everyone @here <!channel> <@U1> <at user_id="all"></at> @octocat [x](tg://user?id=1) https://example.com',
      ]);
      expect(await say("Go.")).toEqual([expect.stringContaining("https://example.com")]);
    });

    testIf("markupRefusal")("refused markup is sent again as plain text", async () => {
      const { say, fake } = await chat(["Some **bold** words"]);
      fake.faults.push("markup");
      await say("Go.");
      expect(fake.visible).toMatchObject([{ isPlain: true, text: expect.stringMatching(/Some \W*bold\W* words/) }]);
    });

    test("a permanent failure is shown to the operator, without a secret, and holds up no later reply", async () => {
      const { say, fake, bot } = await chat();
      fake.faults.push("permanent");
      expect(await say("one")).toEqual([]);
      expect(bot.host.warnings).toEqual([expect.stringContaining("could not be delivered")]);
      for (const value of Object.values(fake.secrets)) expect(bot.host.warnings[0]).not.toContain(value);
      expect(await say("two")).toEqual(["Heard two"]);
    });

    test("a send whose outcome is unknown is repeated, and doubles only where the platform cannot tell", async () => {
      const { say, fake } = await chat();
      fake.faults.push("lost-reply");
      expect(await say("once")).toEqual(Array(testIf("idempotentSend") === test ? 1 : 2).fill("Heard once"));
    });
  });
}

function liveliness(chat, testIf) {
  describe("feeling alive", () => {
    testIf("buttons")("a button answers its own request, once, and only for the person who asked", async () => {
      const run = vi.fn(() => "Booked.");
      const { say, fake, exchange } = await chat([{ call: "book" }, { call: "book" }, "Done."], {
        tools: [tool("book", run, { approval: "always" })],
      });
      const press = (message, label, user) =>
        exchange(
          fake.press(
            message,
            message.buttons.find((button) => button.label === label),
            user,
          ),
        );
      await say("Book twice.");
      const first = fake.visible.at(-1);
      await press(first, "Approve", "stranger");
      expect(run).not.toHaveBeenCalled();
      await press(first, "Approve", "ana");
      const second = fake.visible.at(-1);
      expect(await press(first, "Approve", "ana")).toEqual(["No such approval is open."]);
      expect(await press(second, "Deny", "ana")).toEqual(["Done."]);
      expect(run).toHaveBeenCalledOnce();
    });

    test("/approve works as text", async () => {
      const { say } = await chat([{ call: "book" }, echo], {
        tools: [tool("book", () => "Booked.", { approval: "always" })],
      });
      const place = testIf("threads") === test ? "thread" : undefined;
      expect((await say("Book it.", { place })).join()).toContain("May I run this?");
      expect(await say("/approve", { place })).toContain("Heard Booked.");
    });

    testIf("typing")("typing is shown while the model works", async () => {
      const { say, fake } = await chat([() => vi.waitUntil(() => fake.typed > 0, 10_000).then(() => "Done.")]);
      expect(await say("Go.", { place: testIf("threads") === test ? "thread" : undefined })).toEqual(["Done."]);
    });

    for (const place of ["direct", "group"]) {
      testIf("progress")(`a long tool's progress is shown in a ${place} chat, and leaves nothing behind`, async () => {
        const finish = gate();
        const slow = tool("slow", async function* () {
          yield toolReturn("half way", { category: "progress" });
          await finish.opened;
        });
        const { deliver, fake, bot, texts } = await chat([{ call: "slow" }, "Done."], { tools: [slow] });
        await deliver(fake.message({ user: "ana", isAddressed: true, text: "Go.", place }));
        await bot.run(() => fake.previews.some((text) => text.includes("slow half way")));
        finish.open();
        await bot.run();
        expect(texts()).toEqual(["Done."]);
      });

      testIf("streaming")(
        `an answer is streamed in a ${place} chat, without its thinking, and then stands once`,
        async () => {
          const write = async (_request, stream) => {
            stream("<think>Secret.</think>The first half");
            await vi.waitUntil(() => fake.previews.length > 0, 10_000);
            return "The first half, and the second.";
          };
          const { say, fake } = await chat([write]);
          expect(await say("Go.", { place })).toEqual(["The first half, and the second."]);
          expect(fake.previews).toEqual(["The first half"]);
        },
      );
    }
  });
}

function attachments(chat, testIf) {
  if (testIf("files") !== test) return;
  describe("attachments", () => {
    test("an image reaches the model", async () => {
      const { say, model } = await chat();
      await say("What is this?", { files: [{ name: "dot.png", bytes: PNG, kind: "image" }] });
      expect(model.requests[0].messages.at(-1)).toMatchObject({
        text: expect.stringContaining("What is this?"),
        images: 1,
      });
    });

    test.each([
      ["notes.txt", Buffer.from("\ufeffThe code is 4711.\r\n")],
      ["report.pdf", pdfWith("Cover", "The code is 4711.")],
      ["lease.docx", docxWith("The code is 4711.")],
      ["notes-utf16.txt", Buffer.from("The code is 4711.", "utf16le")],
    ])("the text of %s reaches the model", async (name, bytes) => {
      const { say, model } = await chat(["Read."]);
      expect(await say("Read this.", { files: [{ name, bytes, kind: "document" }] })).toEqual(["Read."]);
      expect(textIn(model.requests[0])).toMatch(new RegExp(`Read this\\..*${name}.*\\nThe code is 4711\\.`, "s"));
    });

    test.each([
      ["voice", Buffer.from("OggS\0\0"), /cannot listen/],
      ["document", Buffer.from("PK\x03\x04\0\0"), /only images, PDFs and text/],
      ["document", Buffer.alloc(21 * 1024 * 1024, "a"), /too large/],
    ])("a %s that cannot be read gets a polite reply, and costs no tokens (%#)", async (kind, bytes, reason) => {
      const { say, model } = await chat();
      expect(await say("", { files: [{ name: "thing.bin", bytes, kind }] })).toEqual([expect.stringMatching(reason)]);
      expect(model.requests).toEqual([]);
    });
  });
}

function heartbeats(chat, testIf) {
  const options = { heartbeats: [heartbeat({ name: "watch", every: "1d", prompt: "Look.", to: "ana" })] };
  describe("heartbeats", () => {
    testIf("direct")(
      "an alert comes to a person's own chat, where they can ask about it, and silence shows nothing",
      async () => {
        const { say, bot, fake, model, texts } = await chat(
          ["Hello.", "NO_REPLY", "The disk is full.", "Yes."],
          options,
        );
        await say("Hi.");
        const typed = fake.typed;
        await bot.fire("watch");
        await bot.fire("watch");
        expect([texts(), fake.typed]).toEqual([["Hello.", "The disk is full."], typed]);
        await say("Really?");
        expect(textIn(model.requests[3])).toMatch(/The disk is full\.\nReally\?$/);
      },
    );

    test("it reaches a person who has never written where the platform allows, and else tells the operator", async () => {
      const { say, bot, model, texts } = await chat(["The disk is full.", "Yes."], options);
      await bot.fire("watch");
      if (testIf("firstContact") !== test)
        return expect([texts(), bot.host.warnings]).toEqual([
          [],
          [expect.stringMatching(/cannot be reached|could not be delivered/)],
        ]);
      expect(texts()).toEqual(["The disk is full."]);
      await say("Really?");
      expect(textIn(model.requests[1])).toContain("The disk is full.");
    });
  });
}
