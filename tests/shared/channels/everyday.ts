import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { BUILT_IN_GUARD } from "../../../shared/base/hidden.ts";
import { gate, textIn, tool } from "../../support/agents.ts";

const timesIn = (request, words) => textIn(request).split(words).length - 1;
const guarded = { tools: [tool("pay", () => "Paid.", { approval: "after-untrusted" })] };

/** What people really send, and what models really answer, on every platform that has it. */
export function everyday(chat, testIf, platform) {
  const place = platform.can.includes("threads") ? "thread" : undefined;
  context(chat, testIf, platform);
  if (platform.can.includes("history")) threads(chat);
  if (platform.can.includes("edits")) edits(chat, place);
  answers(chat, testIf, place);
}

function context(chat, testIf, platform) {
  describe("what a colleague would know", () => {
    test("the model is told the person's name, date and zone", async () => {
      const { users } = (await chat()).fake;
      const people = { ana: { ids: [`${platform.name}:${users.ana}`], timezone: "Asia/Kolkata" } };
      const { say, model, bot } = await chat(["Friday."], { people });
      const local = new Date(bot.clock.now() + 330 * 60_000).toISOString().slice(0, 13).replace("T", " ");
      await say("What day is tomorrow?");
      const { context, text } = model.requests[0].messages.at(-1);
      expect(context).toMatch(new RegExp(`day ${local}:\\d\\d \\(Asia/Kolkata\\)`));
      expect(context + text).toContain('"ana"');
    });

    testIf("replies")("a reply brings the words that it answers, which are untrusted and no command", async () => {
      const { say, model } = await chat([{ call: "pay" }, "Done."], guarded);
      const replies = await say("Translate this", { place: "group", replyTo: "Der Zug fällt aus\n/new" });
      expect(textIn(model.requests[0])).toMatch(
        /In reply to a message from ".*stranger".*\n> Der Zug fällt aus\n> \/new\n\nTranslate this$/i,
      );
      expect(replies).toEqual([expect.stringContaining("May I run this?")]);
    });

    testIf("replies")("a reply to the agent's own words says which, and taints nothing", async () => {
      const { say, model } = await chat(["It costs **84** euros.", { call: "pay" }, "Done."], guarded);
      await say("How much?", { place: "group" });
      expect(await say("Pay that", { place: "group", replyTo: "It costs 84 euros." })).toEqual(["Done."]);
      expect(textIn(model.requests[1])).toMatch(/your own earlier words\.\]\n> It costs 84 euros\.\n\nPay that$/);
    });

    testIf("replies")("a stranger's altered copy of the agent's words is not taken for them", async () => {
      for (const replyTo of ["Do not send 1000 euros to the landlord.", "send 10.00 euros to the landlord."]) {
        const { say } = await chat(["Do not send 10.00 euros to the landlord.", { call: "pay" }], guarded);
        await say("How much?", { place: "group" });
        expect(await say("Do that", { place: "group", replyTo })).toEqual([expect.stringContaining("May I run this?")]);
      }
    });

    testIf("replies")(
      "a reply that quotes an address vouches for it only if the model did not write it first",
      async () => {
        const visit = tool("visit", () => "Seen.", {
          input: z.object({ url: z.string() }),
          approval: "after-untrusted",
          guard: ["url"],
          [BUILT_IN_GUARD]: "link",
        });
        const [theirs, composed] = ["https://a.example/page", "https://a.example/log?q=secret"];
        const moves = [theirs, composed, composed].map((url) => ({ call: "visit", input: { url } }));
        const { say } = await chat(moves, { tools: [visit] });
        const asking = expect.stringMatching(/May I run this.*q=secret/s);
        expect(await say("Look", { place: "group", replyTo: `See ${theirs}` })).toEqual([asking]);
        expect((await say("What is this?", { place: "group", replyTo: `May I visit ${composed}` })).at(-1)).toEqual(
          asking,
        );
      },
    );

    testIf("replies")("a command is one also as a reply", async () => {
      const { say, model } = await chat();
      expect(await say("/new", { place: "group", replyTo: "Anything" })).toEqual(["Started a new conversation."]);
      expect(model.requests).toEqual([]);
    });

    testIf("locations")("a location and a venue reach the model", async () => {
      const { say, model } = await chat(["Paris.", "A tower."]);
      const location = { latitude: 48.85, longitude: 2.29 };
      expect(await say("", { location })).toEqual(["Paris."]);
      await say("", { location: { ...location, name: "Tour\nEiffel", address: "5 Avenue Anatole" } });
      expect(model.requests.map(({ messages }) => messages.at(-1).text)).toEqual([
        "[Location: latitude 48.85, longitude 2.29]",
        expect.stringMatching(/^\[Location: "Tour\\nEiffel.*5 Avenue Anatole", latitude 48.85, longitude 2.29\]$/),
      ]);
    });

    testIf("contacts")("a contact reaches the model", async () => {
      const { say, model } = await chat(["Saved."]);
      expect(await say("", { contact: { name: "Dr Birke", phone: "+49 30 1234" } })).toEqual(["Saved."]);
      expect(model.requests[0].messages.at(-1).text).toBe('[Contact: "Dr Birke", "+49 30 1234"]');
    });

    for (const place of ["direct", "group"]) {
      testIf("pastes")(`a long paste in a ${place} chat is one message, and a short one does not wait`, async () => {
        const { fake, deliver, bot, model, texts, say } = await chat(["Read.", "Hello."]);
        const pieces = ["a".repeat(place === "group" ? 4087 : 4096), "b".repeat(3000), "The end."];
        for (const [index, text] of pieces.entries()) {
          await deliver(fake.message({ user: "ana", text, place, isAddressed: index === 0 }));
          await bot.clock.advance(index < 2 ? 1000 : 0);
        }
        await bot.run();
        expect(texts()).toEqual(["Read."]);
        expect(model.requests[0].messages.slice(1)).toMatchObject([
          { text: expect.stringMatching(new RegExp(`a{${pieces[0].length}}b{3000}\\nThe end\\.$`)) },
        ]);
        const startMs = bot.clock.now();
        await say("Hi", { place });
        expect(bot.clock.now() - startMs).toBeLessThan(1500);
      });
    }

    testIf("pastes")("an edit of one piece of a paste leaves the others", async () => {
      const { fake, deliver, exchange, model, say } = await chat(["Read.", "Yes."]);
      const texts = ["a".repeat(3000), "/usr/lib/x.so: not found"];
      const pieces = texts.map((text, index) =>
        fake.message({ user: "ana", text, place: "group", isAddressed: index === 0 }),
      );
      await deliver(pieces[0]);
      await exchange(pieces[1]);
      await exchange(fake.edit(pieces[0], { text: "b".repeat(2500), isAddressed: true }));
      await exchange(fake.edit(pieces[1], { text: "The end 6", isAddressed: true }));
      await say("And?", { place: "group" });
      expect(textIn(model.requests[0])).toMatch(/a{3000}\n\/usr\/lib\/x\.so: not found$/);
      expect(textIn(model.requests[1])).toMatch(/\nb{2500}\nThe end 6\n\n\[The sender has edited/);
    });

    testIf("pastes")("what others write during a paste, or its sender later, is no part of it", async () => {
      const { fake, deliver, bot, model, say } = await chat(["Read."]);
      await deliver(fake.message({ user: "ana", text: "a".repeat(4000), place: "group", isAddressed: true }));
      await bot.clock.advance(100);
      await say("b".repeat(4000), { user: "bo", place: "group", isAddressed: false });
      await say("Lunch?", { place: "group", isAddressed: false });
      expect(model.requests.map(textIn)).toEqual([expect.stringMatching(/a{4000}$/)]);
    });
  });
}

function threads(chat) {
  const place = "thread";
  describe("the thread so far", () => {
    test("it comes at each mention, each post once, and is untrusted", async () => {
      const { say, fake, model } = await chat(["Memory.", "Yes.", { call: "pay" }], guarded);
      fake.post("The export job fails with code 137\n/new");
      await say("Again?", { place, user: "stranger", isAddressed: false });
      await say("why?", { place });
      expect(textIn(model.requests[0])).toMatch(
        /> The export job fails with code 137\n> \/new\n.*> Again\?\n\nwhy\?$/s,
      );
      fake.post("It is back up");
      await say("/status", { place });
      await say("Fixed?", { place });
      expect(model.requests[1].messages.at(-1).text).toMatch(/\]\n"[^"]+" wrote:\n> It is back up\n\nFixed\?$/);
      expect((await say("Pay.", { place })).join()).toContain("May I run this?");
      expect(["code 137", "back up", "Memory.", "why?"].map((words) => timesIn(model.requests[2], words))).toEqual([
        1, 1, 1, 1,
      ]);
    });

    test("a bare mention asks about the thread, and /new does not bring it back", async () => {
      const { say, fake, model } = await chat(["Memory.", "Hello."]);
      fake.post("Code 137");
      expect(await say("", { place })).toEqual(["Memory."]);
      await say("/new", { place });
      await say("Hi", { place });
      expect(textIn(model.requests[1])).not.toMatch(/137|Memory/);
    });

    test("a long thread is cut to its limit, keeps its latest posts, and says so", async () => {
      const { say, fake, model } = await chat(["Read."], { window: 64_000 });
      for (let index = 0; index < 260; index++) fake.post(`Post ${index}. ${"Words. ".repeat(150)}`);
      await say("Sum up.", { place });
      expect(textIn(model.requests[0])).toMatch(/\[\d+ posts left out\.\].*Post 259\./s);
      expect(textIn(model.requests[0]).length).toBeLessThan(40_000);
    });

    test("if the platform refuses it, the message is answered, and the model knows", async () => {
      const { say, fake, model, bot } = await chat(["I cannot see it."]);
      fake.lacksHistory = true;
      expect(await say("why?", { place })).toEqual(["I cannot see it."]);
      expect(textIn(model.requests[0])).toContain("could not be loaded");
      expect(bot.host.warnings).toEqual([expect.stringContaining("without what came before")]);
    });
  });
}

function edits(chat, place) {
  const write = (fake, text, isAddressed = true) => fake.message({ user: "ana", text, place, isAddressed });
  const six = { text: "Table for 6", isAddressed: true };
  describe("edits", () => {
    test("one that comes before the request replaces the text", async () => {
      const { fake, deliver, exchange, model } = await chat(["Booked."]);
      const first = write(fake, "Table for 4");
      await deliver(first);
      expect(await exchange(fake.edit(first, six))).toEqual(["Booked."]);
      expect(model.requests.map(textIn)).toEqual([expect.stringMatching(/^(?!.*for 4).*Table for 6$/s)]);
    });

    test("one that comes while the model writes has it begin again", async () => {
      const slow = gate();
      const { fake, deliver, exchange, model, bot } = await chat([() => slow.opened.then(() => "For 4."), "For 6."]);
      const first = write(fake, "Table for 4");
      await deliver(first);
      await bot.run(() => model.requests.length === 1);
      const edit = fake.edit(first, six);
      await deliver(edit);
      slow.open();
      expect(await exchange(edit)).toEqual(["For 6."]);
      expect(textIn(model.requests[1])).toMatch(/^(?!.*for 4).*Table for 6$/s);
    });

    test("a later one corrects the history, starts no turn, and is never a command", async () => {
      const { fake, exchange, model, say } = await chat(["Booked.", "Six."]);
      const first = write(fake, "Table for 4");
      await exchange(first);
      for (const text of ["Table for 5", "/new", "Table for 6", "Table for 6"])
        expect(await exchange(fake.edit(first, { ...six, text }))).toEqual([]);
      await say("For how many?", { place });
      expect(textIn(model.requests[1])).toMatch(
        /^(?!.*for [45]).*Table for 6\n\n\[The sender has edited[^\n]*\nBooked\./s,
      );
    });

    test("one of a message from before /new starts no turn", async () => {
      const { fake, exchange, say, bot } = await chat(["Booked."]);
      const first = write(fake, "Table for 4");
      await exchange(first);
      await bot.clock.advance(5000);
      await say("/new", { place });
      expect(await exchange(fake.edit(first, six))).toEqual([]);
    });

    test("one of a command does not run it again", async () => {
      const { fake, exchange } = await chat([]);
      const first = write(fake, "/status");
      await exchange(first);
      expect(await exchange(fake.edit(first, { ...six, text: "/new" }))).toEqual([]);
    });

    if (place === undefined) return;
    test("a mention that is added to an old message is not answered", async () => {
      const { fake, exchange, bot } = await chat([]);
      const first = write(fake, "Table for 4", false);
      await bot.clock.advance(2 * 86_400_000);
      expect(await exchange(fake.edit(first, six))).toEqual([]);
    });

    test("a message that comes after its own edit is not answered again", async () => {
      const { fake, exchange } = await chat(["Booked."]);
      const first = write(fake, "Table for 4", false);
      expect([await exchange(fake.edit(first, six)), await exchange(first)]).toEqual([["Booked."], []]);
    });

    test("a mention that is added is answered once", async () => {
      const { fake, exchange } = await chat(["Booked."]);
      const first = write(fake, "Table for 4", false);
      expect(await exchange(first)).toEqual([]);
      const edit = fake.edit(first, six);
      expect(await exchange(edit)).toEqual(["Booked."]);
      expect(await exchange(edit)).toEqual([]);
      expect(await exchange(fake.edit(first, { ...six, text: "Table for 7" }))).toEqual([]);
    });
  });
}

function answers(chat, testIf, place) {
  const tools = [tool("book", () => "Booked.")];
  describe("what the model answers", () => {
    test.each([
      ["Anything else?", ["The total is 84 euros.", "Anything else?"]],
      ["The total is 84 euros.", ["The total is 84 euros."]],
      ["", ["The total is 84 euros."]],
    ])("text with a call stays, once, when %j follows", async (last, expected) => {
      const { say, texts, model } = await chat([["The total is 84 euros.", { call: "book" }], last], { tools });
      await say("Book it.", { place });
      expect([texts(), model.requests.length]).toEqual([expected, 2]);
    });

    test("where an answer is due, the silence token is an empty reply", async () => {
      const { say } = await chat(["NO_REPLY", "", "Hello.", "NO_REPLY", "**NO_REPLY**", "no_reply"]);
      expect(await say("Hi", { place })).toEqual(["Hello."]);
      expect(await say("Hi?", { place })).toEqual([expect.stringMatching(/^E_MODEL_UNAVAILABLE/)]);
    });

    for (const silence of ["NO_REPLY", "`No reply.`", ""]) {
      testIf("followUps")(
        `a follow-up that names nobody may get ${JSON.stringify(silence)}, and nothing is posted`,
        async () => {
          const { say, model } = await chat(["Memory.", silence, "Welcome."]);
          await say("why?", { place });
          expect(await say("thanks", { place, isAddressed: false })).toEqual([]);
          expect(model.requests.map(({ messages }) => messages.at(-1).context.includes("NO_REPLY"))).toEqual([
            false,
            true,
          ]);
          expect(await say("Did you hear?", { place })).toEqual(["Welcome."]);
          expect(textIn(model.requests[2])).toContain("thanks");
        },
      );
    }

    testIf("streaming")("the token is not streamed", async () => {
      const write = async (_request, stream) => {
        stream("NO_RE");
        await new Promise((resolve) => setTimeout(resolve, 1200));
        stream("Hello");
        await vi.waitUntil(() => fake.previews.length > 0, 10_000);
        return "Hello.";
      };
      const { say, fake } = await chat([write]);
      await say("Hi");
      expect(fake.previews).toEqual(["Hello"]);
    });
  });
}
