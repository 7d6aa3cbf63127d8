import { expect, test } from "vitest";
import { callsIn } from "../../../../shared/engine/state.ts";
import { defineAgent } from "../../../../shared/index.ts";
import { readTimeline } from "../../../../shared/inspect/timeline.ts";
import { CallClaim } from "../../../../shared/storage/claims.ts";
import { Logs } from "../../../../shared/storage/log.ts";
import { resultsIn, setUp, tool } from "../../../support/agents.ts";

const AGAIN = expect.stringMatching(/^pay has been changed to another version.*May I run/s);

function paying(first, script = [{ call: "pay" }, "Done."]) {
  const ran = [];
  const toolsOf = (options) => [
    tool("pay", () => ran.push(options.version) && "Paid.", options),
    tool("mail", () => ran.push("mail") && "Mailed.", { approval: "always" }),
  ];
  const { bot, model } = setUp(script, { tools: toolsOf(first) });
  const deploy = (options) => {
    bot.host.agent = defineAgent({ name: "test", tools: toolsOf(options) });
  };
  const untilQueued = () => bot.run(() => bot.host.cloud.queues.work.messages.size > 0);
  const lastReply = async () => (await bot.read()).messages.at(-1).text;
  return { bot, model, ran, deploy, untilQueued, lastReply };
}

test.each([
  [{ version: "1" }, { version: "2", approval: "always" }],
  [{}, { version: "2", approval: "always" }],
  [{ version: "1" }, { version: "2" }],
  [{ version: "1" }, { version: "2", approval: "always", background: true }],
])("an approval asked under %j is asked again under %j, and says why", async (before, after) => {
  const { bot, ran, deploy } = paying({ approval: "always", ...before }, [{ call: "pay" }, "Done.", "Done."]);
  await bot.send("Pay.");
  deploy(after);
  expect(await bot.send("/approve")).toEqual([AGAIN]);
  expect(ran).toEqual([]);
  expect(await bot.send("/approve")).toContain("Done.");
  expect(ran).toEqual(["2"]);
});

test("a deploy between the approval and the run asks again too", async () => {
  const { bot, ran, deploy, untilQueued, lastReply } = paying({ version: "1", approval: "always" });
  await bot.send("Pay.");
  await bot.post("/approve");
  await untilQueued();
  deploy({ version: "2", approval: "always" });
  await bot.run();
  expect([await lastReply(), ran]).toEqual([AGAIN, []]);
  expect(await bot.send("/approve")).toEqual(["Done."]);
  expect(ran).toEqual(["2"]);
  const { turns } = await readTimeline(bot.host.cloud.ports(), "test", "http:test");
  const calls = turns.flatMap(({ spans }) => spans.filter(({ kind }) => kind === "tool"));
  expect(calls.map(({ status }) => status)).toEqual(["refused", "ok"]);
});

test("a queued call does not slip past an approval that its new version has", async () => {
  const { bot, ran, deploy, untilQueued, lastReply } = paying({ version: "1" });
  await bot.post("Pay.");
  await untilQueued();
  deploy({ version: "2", approval: "always" });
  await bot.run();
  expect([await lastReply(), ran]).toEqual([expect.stringMatching(/^May I run/), []]);
});

test("an approved background call that meets a new version does not run, and the model is told", async () => {
  const options = { approval: "always", background: true };
  const { bot, model, ran, deploy, untilQueued } = paying({ version: "1", ...options }, [
    { call: "pay" },
    "Begun.",
    "Oh.",
  ]);
  await bot.send("Pay.");
  await bot.post("/approve");
  await untilQueued();
  deploy({ version: "2", ...options });
  await bot.run();
  expect([model.requests.at(-1).messages.at(-1).text, ran]).toEqual([expect.stringContaining("another version"), []]);
});

test("the new request holds the calls that are still open, and a denial needs no asking", async () => {
  const { bot, model, ran, deploy } = paying({ version: "1", approval: "always" }, [
    [{ call: "mail" }, { call: "pay" }],
    "Done.",
  ]);
  await bot.send("Both.");
  deploy({ version: "2", approval: "always" });
  expect(await bot.send("/approve 2")).toEqual([expect.stringMatching(/1\. pay.*2\. mail/s)]);
  deploy({ version: "3", approval: "always" });
  expect([await bot.send("/deny 1"), await bot.send("/approve")]).toEqual([[], ["Done."]]);
  expect([resultsIn(model.requests[1]), ran]).toEqual([["Mailed.", expect.stringContaining("denied")], ["mail"]]);
});

test.each([
  ["always", [AGAIN]],
  ["after-untrusted", ["Done."]],
])("a call with approval %s that a deploy catches between two attempts begins again", async (approval, replies) => {
  const options = { approval, idempotent: true };
  const { bot, model, ran, deploy } = paying({ version: "1", ...options });
  await bot.post("Pay.");
  if (approval === "always") await bot.run().then(() => bot.post("/approve"));
  await bot.run(() => bot.host.cloud.queues.work.messages.size > 0);
  const { ref, state } = await new Logs(bot.host.cloud.ports(), "test").load("http:test");
  await new CallClaim(bot.host.cloud.ports(), ref, callsIn(state, "running")[0].id).take("a dead worker", 0, true);
  deploy({ version: "2", ...options });
  await bot.run();
  expect([(await bot.read()).messages.at(-1).text]).toEqual(replies);
  await bot.send("/approve");
  expect([resultsIn(model.requests[1]), ran]).toEqual([["Paid."], ["2"]]);
});
