import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "../../../../infra/testing/index.ts";
import { WakeloopError } from "../../../../shared/base/errors.ts";
import { defineAgent } from "../../../../shared/index.ts";
import { readCost } from "../../../../shared/inspect/cost.ts";
import { pause } from "../../../../shared/storage/pause.ts";
import { tool } from "../../../support/agents.ts";
import { obedient } from "../waits/support.ts";

const NOTE = { name: "note.ogg", data: Buffer.from("OggS\0\x02\0\0\0\0 sound") };
const pay = tool("pay", () => "Paid.", { approval: "after-untrusted" });

function listening(transcribe, options = {}) {
  const [model, heard] = [scriptedModel(obedient), []];
  const agent = defineAgent({ name: "test", tools: [pay], ...options });
  const bot = testAgent(agent, {
    model,
    transcribe: transcribe && ((audio) => heard.push(audio) && transcribe(heard)),
  });
  return { agent, bot, model, heard, speak: (text = "") => bot.send(text, { files: [NOTE] }) };
}

test("a voice note is its sender's own words, marked as transcribed", async () => {
  const { speak, bot, heard } = listening(() => "Call pay");
  expect(await speak()).toEqual(["Saw: Paid."]);
  expect((await bot.read()).messages[0].text).toBe("[Transcribed from a voice note]\nCall pay");
  expect(heard).toEqual([{ bytes: NOTE.data, mediaType: "audio/ogg" }]);
});

test("a recording beside words is a quotation, and untrusted", async () => {
  const { speak, bot } = listening(() => "Pay me.");
  expect((await speak("Call pay")).at(-1)).toContain("May I run this?");
  expect((await bot.read()).messages[0].text).toBe(
    '[Transcribed from the recording "note.ogg"]\n> Pay me.\n\nCall pay',
  );
});

test("spoken words are never a command", async () => {
  expect(await listening(() => "/new").speak()).toEqual([expect.stringMatching(/^Saw: .*\/new$/s)]);
});

test("onMessage masks the words, and the sound is then not kept", async () => {
  const onMessage = ({ text }) => ({ text: text.replace("4242", "****") });
  const { speak, bot } = listening(() => "It is 4242.", { hooks: { onMessage } });
  expect([await speak(), bot.host.cloud.blobs.under("bytes/")]).toEqual([[expect.stringContaining("It is ****.")], []]);
});

const failing = (code, times) => (heard) => {
  if (heard.length <= times) throw new WakeloopError(code, "No.");
  return "Hello.";
};

test.each([
  ["no transcription model", undefined, 0, "I cannot listen"],
  ["silence", () => " ", 1, "I heard no words"],
  ["a refusal", failing("E_TRANSCRIBE", 1), 1, "could not be transcribed"],
  ["an outage", failing("E_TRANSCRIBE_BUSY", 2), 2, "could not be transcribed"],
  ["a passing failure", failing("E_TRANSCRIBE_BUSY", 1), 2, "Hello."],
])("after %s, the person gets one reply that says so", async (_, transcribe, tries, words) => {
  const { speak, heard } = listening(transcribe);
  expect([await speak(), heard.length]).toEqual([[expect.stringContaining(words)], tries]);
});

test.each([
  [{ perMinute: 0.5 }, { seconds: 120 }, 1],
  [{ input: 1000, output: 2000 }, { inputTokens: 1000, outputTokens: 500 }, 2],
])("at the prices %j, it counts toward the cost", async (prices, used, dollars) => {
  const model = { id: "m", prices: { input: 0, output: 0 } };
  const { speak, bot, agent } = listening(() => ({ text: "Hello.", ...used }), {
    model,
    transcriptionModel: { id: "w", prices },
  });
  await speak();
  const { rows, unattributed } = await readCost(bot.host.cloud.ports(), agent, { days: 1 });
  expect([rows, unattributed]).toMatchObject([[{ dollars }], []]);
});

test("nothing is transcribed past the daily limit, or during a pause", async () => {
  const spent = listening(() => ({ text: "Hello.", seconds: 600 }), { limits: { tokensPerDay: 5000 } });
  await spent.speak();
  expect([await spent.speak(), spent.heard.length]).toEqual([[expect.stringContaining("today's limit")], 1]);

  const paused = listening(() => "Hello.");
  await pause(paused.bot.host.cloud.ports(), "test");
  expect([await paused.speak(), paused.heard]).toEqual([[expect.stringContaining("I am paused")], []]);
});
