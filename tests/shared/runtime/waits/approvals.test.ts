import { expect, test } from "vitest";
import { testAgent } from "../../../../infra/testing/index.ts";
import { defineAgent } from "../../../../shared/index.ts";
import { agentTool } from "../../../../shared/tools/index.ts";
import { tool } from "../../../support/agents.ts";
import { chatOn } from "../../channels/harness.ts";
import { CHANNEL, platform as slack } from "../../channels/slack/fake.ts";
import { GROUP, platform as telegram } from "../../channels/telegram/fake.ts";
import { codeIn, DAY_MS, obedient, serving } from "./support.ts";

function refundTo(approvalTo, more) {
  const paid = [];
  const run = ({ amount }, { person }) => paid.push([person.id, amount]) && "Paid.";
  return { paid, refund: tool("refund", run, { approval: "always", approvalTo, ...more }) };
}

function refunding({ to = "http:finance", more, ...options } = {}) {
  const { paid, refund } = refundTo(to, more);
  const set = serving({ tools: [refund], ...options });
  const ask = async (user = "bo", amount = 5) => {
    const told = await set.bot.send(`Call refund {"amount":${amount}}`, { user, session: user || "test" });
    return { told, code: codeIn((await set.replies("finance")).at(-1)) };
  };
  return {
    ...set,
    paid,
    refund,
    ask,
    answer: (text, user = "fay") => set.bot.send(text, { session: "finance", user }),
  };
}

test("the request goes elsewhere with who asked and the exact arguments, and the asker is told", async () => {
  const { model, paid, ask, answer, replies, status } = refunding();
  const { told, code } = await ask();
  expect([told, await status("bo"), await status("finance")]).toEqual([
    [expect.stringContaining("someone else's approval")],
    "approval",
    "idle",
  ]);
  expect(await replies("finance")).toEqual([
    `Request #${code}. In \`http:bo\`, \`http:bo\` asks. May I run this?\n\nrefund\n\`\`\`json\n{"amount":5}\n\`\`\`\n\nAnswer /approve #${code} or /deny #${code}.`,
  ]);
  expect(await answer("/approve")).toEqual([`Request #${code} is approved by \`http:fay\`.`]);
  expect([paid, (await replies("bo")).at(-1), model.requests.length]).toEqual([[["http:bo", 5]], "Saw: Paid.", 2]);
  expect(await answer(`/approve #${code}`)).toEqual(["No such approval is open."]);
});

test("an answer that is not quite a command gets a hint, and never the model", async () => {
  const { model, paid, ask, answer } = refunding();
  const { code } = await ask();
  for (const text of [`/approve ${code}x`, "/deny too late for that", `#${code} /approve`])
    expect(await answer(text)).toEqual([expect.stringMatching(`^That has answered nothing.* #${code}`)]);
  expect([paid, model.requests.length]).toEqual([[], 1]);
});

test("the asker cannot approve: not at home, not there, not as an owner or an approver", async () => {
  const people = { bo: { ids: ["http:bo", "http:bo2"], owner: true }, fay: { ids: ["http:fay"] } };
  const { bot, paid, ask, answer } = refunding({ people, more: { approvers: ["bo", "fay"] } });
  const { code } = await ask();
  const refusals = [
    await bot.send("/approve", { session: "bo", user: "bo" }),
    await bot.send(`/approve #${code}`, { session: "bo", user: "fay" }),
  ];
  for (const user of ["bo", "bo2", "gus"]) refusals.push(await answer(`/approve #${code}`, user));
  expect([refusals, paid]).toEqual([Array(5).fill([expect.stringContaining("not yours")]), []]);
  await answer("/approve");
  expect(paid).toEqual([["bo", 5]]);
});

test("callers who name no user are not one person across two sessions", async () => {
  const { paid, ask, answer } = refunding();
  await ask("");
  await answer("/approve", "");
  expect(paid).toHaveLength(1);
});

test("several requests in one place cannot be confused", async () => {
  const { paid, ask, answer, replies } = refunding();
  const codes = [(await ask("bo", 5)).code, (await ask("cy", 500)).code];
  expect(await answer("/approve")).toEqual([
    `Several requests are open, so say which: ${codes.map((code) => `/approve #${code}`).join(", ")}.`,
  ]);
  await answer("/approve 2");
  expect(paid).toEqual([]);
  for (const text of [`/approve #${codes[0]}`, `/approve #${codes[0]}`, `/deny #${codes[1]}`]) await answer(text);
  expect([paid, (await replies("cy")).at(-1)]).toEqual([
    [["http:bo", 5]],
    expect.stringContaining("The approver denied"),
  ]);
});

test("an answer with no code that was sent before a request came is not for it", async () => {
  const { bot, paid } = refunding();
  await bot.post('Call refund {"amount":5}', { user: "bo" });
  const { inbox } = bot.host.cloud.queues;
  await bot.post("/approve", { session: "finance", user: "fay" });
  const [, early] = inbox.messages.values();
  early.visibleAtMs = bot.clock.now() + 5000;
  await bot.clock.advance(10);
  await bot.run();
  expect(paid).toEqual([]);
});

test("talk on either side leaves it open, and the result then comes in a turn of its own", async () => {
  const { bot, paid, ask, answer, replies, status } = refunding();
  await ask();
  expect(await bot.send("Thanks!", { session: "bo", user: "bo" })).toEqual(["Saw: Thanks!"]);
  expect([await answer("Hello."), await status("bo")]).toEqual([["Saw: Hello."], "approval"]);
  await answer("/approve");
  expect([paid, (await replies("bo")).at(-1), await status("bo")]).toEqual([
    [["http:bo", 5]],
    expect.stringMatching(/\nPaid\.$/),
    "idle",
  ]);
});

test.each([
  ["expires", ({ bot }) => bot.clock.advance(8 * DAY_MS), /has expired/],
  ["is stopped", ({ bot }) => bot.send("/stop", { session: "bo", user: "bo" }), /is withdrawn/],
  ["is forgotten", ({ forget }) => forget("http:bo"), /its conversation was deleted/],
])("when it %s, the other side is told, and can no longer approve", async (_how, end, notice) => {
  const set = refunding();
  const { code } = await set.ask();
  await end(set);
  expect((await set.replies("finance")).at(-1)).toMatch(notice);
  expect([await set.answer(`/approve #${code}`), set.paid, await set.status("bo")]).toEqual([
    ["No such approval is open."],
    [],
    "idle",
  ]);
});

test.each([
  [{ version: "2" }, "another version"],
  [{ approvers: ["http:gus"] }, "approvers have changed"],
  [{ when: () => false }, "no longer offered"],
])("what a deploy has changed since keeps it from running, and both sides hear why: %o", async (change, why) => {
  const { bot, agent, refund, paid, ask, answer, replies } = refunding();
  await ask();
  bot.host.agent = { ...agent, tools: [{ ...refund, ...change }] };
  expect([await answer("/approve"), (await replies("bo")).at(-1), paid]).toEqual([
    [expect.stringContaining(why)],
    expect.stringContaining(why),
    [],
  ]);
});

test.each([
  ["in the turn", (refund) => refund, "Call refund"],
  [
    "by a sub-agent",
    (refund) => agentTool(defineAgent({ name: "aide", tools: [refund] })),
    'Call aide {"task":"Call refund"}',
  ],
])("the asker cannot approve what was asked %s before a deploy gave it approvalTo", async (_, wrap, text) => {
  const { paid, refund } = refundTo(undefined);
  const { bot, agent } = serving({ tools: [wrap(refund)] });
  await bot.send(text, { user: "bo" });
  bot.host.agent = {
    ...agent,
    tools: [wrap(tool("refund", refund.run, { approval: "always", approvalTo: "http:finance" }))],
  };
  const [told] = await bot.send("/approve", { user: "bo" });
  expect([told, paid]).toEqual([expect.stringContaining("someone else's approval"), []]);
});

test("forgetting the asker deletes their session though staff answered there, and names the one that is shared", async () => {
  const { ask, answer, forget } = refunding();
  await ask();
  await answer("/approve");
  const { sessions, shared } = await forget({ person: "http:bo" });
  expect([sessions.map(({ name }) => name), shared]).toEqual([["http:bo"], ["http:finance"]]);
});

test.each([
  [slack, `slack:${CHANNEL}`],
  [slack, "bo"],
  [telegram, `telegram:${GROUP}`],
])("on $0.name it goes to $1 with buttons, and a press answers it", async (platform, to) => {
  const { paid, refund } = refundTo(to);
  const { fake, say, exchange } = await chatOn(platform, obedient, { tools: [refund] });
  await say('Call refund {"amount":5}');
  const request = fake.visible.find(({ buttons }) => buttons.length > 0);
  expect(request.buttons.map(({ label }) => label)).toEqual(["Approve", "Deny"]);
  const said = await exchange(fake.press(request, request.buttons[0], "bo"));
  expect([said.sort(), paid]).toEqual([[expect.stringContaining("is approved by"), "Saw: Paid."], [["ana", 5]]]);
});

test("a person is asked in their own chat, and may answer there in words", async () => {
  const { paid, refund } = refundTo("bo");
  const { say } = await chatOn(telegram, obedient, { tools: [refund] });
  await say('Call refund {"amount":5}');
  await say("/approve", { user: "bo" });
  expect(paid).toEqual([["ana", 5]]);
});

test("a conversation that cannot be found refuses the call at once", async () => {
  const { say } = await chatOn(telegram, obedient, { tools: [refundTo("telegram:finance").refund] });
  expect((await say("Call refund")).at(-1)).toContain("could not be reached, so it did not run");
});

test("a bad approvalTo is refused at start", () => {
  const define = (to, options) => defineAgent({ name: "test", tools: [refundTo(to).refund], ...options });
  expect(() => define("finance")).toThrow(/"approvalTo" is "finance", which is neither in "people" nor a conversation/);
  expect(() => define("slack:C1", { channels: [] })).toThrow(/"approvalTo" is "slack:C1"/);
  expect(() => testAgent(define("slack:C1"))).toThrow(/"approvalTo" is "slack:C1"/);
  expect(() => tool("refund", () => 1, { approvalTo: "http:finance" })).toThrow(/Add approval: "always"/);
});

test("an answer in reply to a request is for that one, even once it is over and another is open", async () => {
  const { paid, refund } = refundTo(`telegram:${GROUP}`);
  const { bot, fake, say } = await chatOn(telegram, obedient, { tools: [refund] });
  for (const amount of [5, 500])
    await bot.send(`Call refund {"amount":${amount}}`, { user: "cy", session: `s${amount}` });
  const reply = { user: "bo", place: "group", replyTo: fake.visible[0].text };
  expect([await say("/approve", reply), await say("/approve", reply), paid]).toEqual([
    [expect.stringContaining("is approved")],
    ["No such approval is open."],
    [["http:cy", 5]],
  ]);
});
