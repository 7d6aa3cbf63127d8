import { expect, test } from "vitest";
import { asJson } from "../../../cli/export-json.ts";
import { asMarkdown } from "../../../cli/export-markdown.ts";
import { showTimeline } from "../../../cli/trace-waterfall.ts";
import { scriptedModel, testAgent } from "../../../infra/testing/index.ts";
import { defineAgent, toolReturn } from "../../../shared/index.ts";
import { readChat } from "../../../shared/inspect/chat.ts";
import { readCost } from "../../../shared/inspect/cost.ts";
import { readFileAt } from "../../../shared/inspect/files.ts";
import { readOutput } from "../../../shared/inspect/output.ts";
import { readPrompt } from "../../../shared/inspect/prompt.ts";
import { findSummary } from "../../../shared/inspect/sessions.ts";
import { runCode } from "../../../shared/tools/index.ts";
import { collect, tool } from "../../support/agents.ts";
import { codeIn, obedient, serving } from "../runtime/waits/support.ts";
import { PNG, portsOf, SESSION, spansOf, timelineOf } from "./support.ts";

const REF = { agent: "test", session: SESSION, epoch: 1 };
const BINARY = Buffer.from([0, 255, 1, 254]);
const run = (code) => `Call run_code ${JSON.stringify({ code })}`;
const give = tool("give", () => toolReturn(BINARY, { category: "file", name: "résumé 1.csv" }));
const exported = async (bot, as) => (await collect(as(portsOf(bot), REF, () => expect.unreachable()))).join("");

async function expectExactPrompts({ bot, agent, model }) {
  const addresses = spansOf((await timelineOf(bot)).turns, "model").map(({ address }) => address);
  const views = await Promise.all(addresses.map((address) => readPrompt(portsOf(bot), agent, SESSION, address)));
  expect(views.map(({ isExact }) => isExact)).toEqual(model.requests.map(() => true));
}

test("a script's calls and their approvals stand under it, and its prompts can be rebuilt", async () => {
  const pay = tool("pay", () => "Paid.", { approval: "always" });
  const served = serving({ tools: [runCode(), give, pay, tool("other", () => "Other.")] });
  const { bot } = served;
  const files = [{ name: "big.csv", data: `a,b\n${"1,2\n".repeat(9000)}` }];
  await bot.send("Here.", { files });
  await bot.send(`${run("await tools.give({}); return await tools.pay({})")}\nCall other`);
  expect((await timelineOf(bot)).turns[1].outcome).toBe("waiting");
  await bot.send("/approve");

  const timeline = await timelineOf(bot);
  const shown = showTimeline(timeline, 200, bot.clock.now());
  const titles = [...shown.matchAll(/\| ((?:↳ )?(?:tool \w+ \w+|wait approval|file))/g)].map(([, title]) => title);
  const from = titles.indexOf("tool run_code ok");
  expect(titles.slice(from, from + 4).sort()).toEqual([
    "tool run_code ok",
    "↳ tool give ok",
    "↳ tool pay ok",
    "↳ wait approval",
  ]);
  expect(titles.slice(from + 4)).toEqual(["tool other ok", "file"]);
  expect(shown).toMatch(/Kept: big\.csv \(36,004 bytes\).*pay, approved by.*with résumé 1\.csv \(4 bytes\)/s);
  for (const { callId, hasOutput } of spansOf(timeline.turns, "tool"))
    if (hasOutput) expect((await readOutput(portsOf(bot), "test", SESSION, callId)).status).toBe("ok");
  expect((await exported(bot, asMarkdown)).match(/The code called `\w+`/g)).toHaveLength(2);
  await expectExactPrompts(served);
});

test("a script that came back from the background leaves nothing open", async () => {
  const pay = tool("pay", () => "Paid.", { approval: "always", approvalTo: "http:finance" });
  const served = serving({ tools: [runCode(), give, pay] });
  const { bot, replies } = served;
  await bot.send(run("await tools.pay({}); await tools.give({}); return 1"));
  await bot.send("Any news?");
  await bot.send(`/approve #${codeIn((await replies("finance"))[0])}`, { session: "finance", user: "cfo" });
  const { turns } = await timelineOf(bot);
  expect(turns.flatMap(({ spans }) => spans).filter(({ endMs }) => endMs === undefined)).toEqual([]);
  expect(turns.filter(({ cause, outcome }) => cause === "unknown" || outcome === "unknown")).toEqual([]);
  const inner = spansOf(turns, "tool").filter(({ calledBy }) => calledBy);
  expect(inner.map(({ tool, status }) => `${tool} ${status}`)).toEqual(["pay ok", "give ok"]);
  await expectExactPrompts(served);
});

test("a message in place of the approval shows as a refused call, and ends the script", async () => {
  const { bot } = serving({ tools: [runCode(), tool("pay", () => "Paid.", { approval: "always" })] });
  await bot.send(run("try { await tools.pay({}) } catch {} return 1"));
  expect((await bot.send("Never mind.")).at(-1)).toContain("Never mind.");
  const calls = spansOf((await timelineOf(bot)).turns, "tool");
  expect(calls.map(({ tool, status }) => `${tool} ${status}`)).toEqual(["run_code cancelled", "pay refused"]);
});

test("the chat and both exports have each file once, of either kind of object", async () => {
  const { bot } = serving({ tools: [give] });
  const files = [
    { name: "in.txt", data: "text" },
    { name: "in.bin", data: BINARY },
  ];
  await bot.send("Here.", { files, images: [PNG] });
  await bot.send("Call give");
  const expected = [
    ["image.png", PNG.split(",")[1]],
    ["in.txt", btoa("text")],
    ["in.bin", BINARY.toString("base64")],
    ["résumé 1.csv", BINARY.toString("base64")],
  ];
  const { records } = JSON.parse(await exported(bot, asJson));
  expect(records.flatMap(({ attachments = [] }) => attachments.map(({ name, base64 }) => [name, base64]))).toEqual(
    expected,
  );
  expect((await exported(bot, asMarkdown)).match(/^> File: .*/gm)).toEqual(
    expected.map(([name]) => expect.stringContaining(name)),
  );

  const { messages } = await readChat(portsOf(bot), "test", SESSION);
  const listed = messages.flatMap(({ seq, files = [] }) => files.map((file) => ({ ...file, seq, session: SESSION })));
  const read = (file) => readFileAt(portsOf(bot), "test", file);
  expect(await Promise.all(listed.map(async (file) => [file.name, (await read(file)).toString("base64")]))).toEqual(
    expected,
  );
  await bot.send("Hello.", { session: "other" });
  await expect(read({ ...listed[1], session: "http:other" })).rejects.toThrow("E_NO_FILE");
});

test.each(["Hello.", " "])("the transcription %j is in the trace, the session's cost and the day's", async (text) => {
  const agent = defineAgent({
    name: "test",
    model: { id: "m", prices: { input: 0, output: 0 } },
    transcriptionModel: { id: "w", prices: { perMinute: 0.5 } },
  });
  const model = scriptedModel(obedient);
  const bot = testAgent(agent, { model, transcribe: () => ({ text, seconds: 120 }) });
  await bot.send("", { files: [{ name: "note.ogg", data: Buffer.from("OggS\0\x02\0\0\0\0 sound") }] });
  const notices = spansOf((await timelineOf(bot)).turns, "notice").filter(({ topic }) => topic === "transcription");
  expect(notices).toMatchObject([{ text: expect.stringMatching(/^120 seconds of sound, counted as 1,20\d tokens/) }]);
  const { rows, sessions, unattributed } = await readCost(portsOf(bot), agent, { days: 1 });
  const tokens = rows[0].inputTokens + rows[0].outputTokens;
  expect([sessions, unattributed]).toMatchObject([[{ dollars: 1 }], []]);
  expect(await findSummary(portsOf(bot), agent, SESSION)).toMatchObject({ tokens, dollars: 1 });
  await expectExactPrompts({ bot, agent, model });
});
