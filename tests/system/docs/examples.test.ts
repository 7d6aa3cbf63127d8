import { json } from "node:stream/consumers";
import sharp from "sharp";
import { expect, onTestFinished, test } from "vitest";
import { defineAgent, runTool } from "wakeloop";
import { scriptedModel, testAgent } from "wakeloop/testing";
import onCall from "../../../examples/on-call/agent.ts";
import research from "../../../examples/research/agent.ts";
import support from "../../../examples/support/agent.ts";
import { badge } from "../../../examples/tools/badge.ts";
import { build } from "../../../examples/tools/build.ts";
import { closeTicket } from "../../../examples/tools/close-ticket.ts";
import { readLogs } from "../../../examples/tools/read-logs.ts";
import { openTicket } from "../../../examples/tools/ticket.ts";
import { serveDemoModel } from "../../../infra/local/demo/server.ts";
import { serve } from "../../../infra/local/loopback.ts";
import { collect, resultsIn, textIn } from "../../support/agents.ts";
import { folderWith } from "../../support/folders.ts";

test("read_logs yields each file of the day, and then its instruction", async () => {
  const folder = folderWith({ "2030-01-01/b.log": "second", "2030-01-01/a.log": "first" });
  const parts = await collect(runTool(readLogs(folder), { day: "2030-01-01" }));
  expect(parts.filter(({ category }) => category !== "progress").map(({ origin }) => origin)).toEqual([
    "first",
    "second",
    expect.stringContaining("List the incidents"),
  ]);
});

test("the badge is drawn with a native package from a file beside the tool", async () => {
  const input = { colour: "#00aa77", pixels: 32 };
  const [{ origin }] = await collect(runTool(badge, input));
  const pixels = await sharp(origin).raw().toBuffer();
  expect([pixels.length, ...pixels.subarray(0, 3)]).toEqual([32 * 32 * 3, 0x00, 0xaa, 0x77]);

  const model = scriptedModel([{ call: "badge", input }, "Done."]);
  await testAgent(defineAgent({ name: "artist", tools: [badge] }), { model }).send("Draw it.");
  expect(model.requests[1].messages.at(-1)).toMatchObject({ role: "tool", images: 1 });
});

test("a ticket is fetched once, stays in view, and is closed only with approval", async () => {
  const fetched = [];
  const tracker = await serve(0, (request, response) =>
    response.end(`The printer is on fire. ${fetched.push(request.url)}`),
  );
  onTestFinished(tracker.close);
  const [open, close] = ["open_ticket", "close_ticket"].map((call) => ({ call, input: { id: "7" } }));
  const model = scriptedModel([open, open, close, "Done.", "Done."]);
  const agent = defineAgent({ name: "desk", tools: [openTicket, closeTicket], people: { ana: { ids: ["http:ana"] } } });
  const bot = testAgent(agent, { model, secrets: { TRACKER_URL: tracker.url } });

  expect(await bot.send("Close ticket 7.", { user: "ana" })).toEqual([expect.stringContaining("close_ticket")]);
  await bot.send("/approve", { user: "ana" });
  expect(fetched).toEqual(["/?id=7"]);
  expect(model.requests.map((request) => textIn(request).includes("on fire"))).toEqual([
    false,
    true,
    true,
    false,
    false,
  ]);
  expect((await bot.read("ops")).messages[0].text).toBe("ana closed ticket 7.");
});

test("a build is started, and its callback brings the result", async () => {
  const asked = [];
  const ci = await serve(0, async (request, response) => asked.push(await json(request)) && response.end("7"));
  onTestFinished(ci.close);
  const model = scriptedModel([{ call: "build", input: { branch: "main" } }, "It is green."]);
  const bot = testAgent(defineAgent({ name: "ci", tools: [build] }), { model, secrets: { CI_URL: ci.url } });
  await bot.send("Build main.");
  await bot.event(asked[0].notify, { status: "green" });
  expect(resultsIn(model.requests[1])).toEqual(['{"status":"green"}']);
});

async function withDemo(agent) {
  const demo = await serveDemoModel();
  onTestFinished(demo.close);
  const bot = testAgent(agent, { model: { id: "demo", baseUrl: demo.url, api: "chat" } });
  return { bot, last: async (session) => (await bot.read(session)).messages.at(-1).text };
}

test("the demo model takes the on-call agent from an alert to its fix, with talk in between", async () => {
  const { bot, last } = await withDemo(onCall);
  await bot.trigger("alerts", { title: "Errors.", service: "checkout" });
  expect(await last("ops")).toContain("Cache prices in memory");
  for (const text of ['roll_back {"service": "checkout"}', "/approve", "Hello."])
    await bot.send(text, { session: "ops" });
  await bot.event("rollback-checkout", "Healthy.");
  expect([await last("ops"), (await bot.read("ops")).status]).toEqual([
    expect.stringMatching(/^A call has ended.*Healthy/s),
    "idle",
  ]);
});

test("it hands research out, and takes a refund to finance", async () => {
  const lead = await withDemo(research);
  expect(await lead.bot.send('researcher {"task": "Tea."}')).toEqual([expect.stringMatching(/"finding":.*Tea\./)]);
  const { bot, last } = await withDemo(support);
  await bot.send('refund {"id": "A-100", "reason": "Stale."}', { user: "bo" });
  await bot.send("/approve", { session: "finance", user: "fay" });
  expect(await last()).toContain("A-100 is refunded.");
});
