import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../support/folders.ts";
import { agentSource, dev, until } from "../../support/processes.ts";
import { strictModel, textOf } from "../../support/strict-model.ts";

const NEVER = new Promise(() => {});

async function project(respond, source = {}) {
  const model = await strictModel(respond);
  onTestFinished(model.close);
  return { model, folder: folderWith({ "agent.ts": agentSource({ model, ...source }) }) };
}

test("20 messages at once, each sent twice, are each kept once and answered", async () => {
  const { model, folder } = await project(
    (request) =>
      `Heard ${textOf(request)
        .match(/^number \d+;$/gm)
        .join(" ")}`,
  );
  const host = await dev(folder);
  const posts = Array.from({ length: 20 }, (_, index) => ({ id: `m${index}`, text: `number ${index};` }));
  const responses = await Promise.all([...posts, ...posts].map((post) => host.post("burst", post)));
  expect(responses.map(({ status }) => status)).toEqual(Array(40).fill(202));

  for (const { id } of posts) await host.answered("burst", id);
  const { messages } = await host.read("burst");
  expect(
    messages
      .filter(({ role }) => role === "user")
      .map(({ id }) => id)
      .sort(),
  ).toEqual(posts.map(({ id }) => id).sort());
  for (const { id, text } of posts) {
    const later = messages.slice(messages.findIndex((message) => message.id === id) + 1);
    expect(later.some((message) => message.role === "assistant" && message.text.includes(text))).toBe(true);
  }
  expect(model.refusals).toEqual([]);
  expect(model.requests.length).toBeLessThan(20);
});

test("after kill -9 during a model call, the turn ends with no new message", async () => {
  const { model, folder } = await project((_request, count) => (count === 1 ? NEVER : "Here I am."));
  const first = await dev(folder);
  await first.post("s", { id: "one", text: "Are you there?" });
  await until(() => model.requests.length === 1);
  await first.kill();

  const second = await dev(folder);
  expect((await second.answered("s", "one")).map(({ text }) => text)).toEqual(["Are you there?", "Here I am."]);
  expect(model.requests).toHaveLength(2);

  await second.post("s", { id: "one", text: "Are you there?" });
  await second.post("s", { id: "two", text: "And now?" });
  expect(await second.answered("s", "two")).toHaveLength(4);
});

/** It has its effect, and hangs the first time. */
const charge = (idempotent) => ({
  prelude: 'import { appendFileSync, readFileSync } from "node:fs";',
  tools: `defineTool({ name: "charge", description: "Charge.", idempotent: ${idempotent}, timeoutSeconds: 600, async run(_, ctx) {
    appendFileSync("charges.txt", ctx.idempotencyKey + "\\n");
    if (readFileSync("charges.txt", "utf8").split("\\n").length === 2) await new Promise(() => {});
    return "Charged.";
  } })`,
});

test.each([
  ["is not run again, and the model is told that the outcome is unknown", false, 1, /outcome is unknown/],
  ["is run again with the same key if it is idempotent", true, 2, /^Charged\.$/],
])("after kill -9 during a tool with a side effect, the tool %s", async (_case, idempotent, runs, told) => {
  const respond = ({ messages }) => (messages.at(-1).role === "tool" ? messages.at(-1).content : { call: "charge" });
  const { model, folder } = await project(respond, charge(idempotent));
  const first = await dev(folder);
  await first.post("s", { id: "one", text: "Charge the card." });
  await until(() => existsSync(join(folder, "charges.txt")));
  await first.kill();

  const messages = await (await dev(folder)).answered("s", "one");
  expect(messages.map(({ text }) => text)).toEqual(["Charge the card.", expect.stringMatching(told)]);
  const keys = readFileSync(join(folder, "charges.txt"), "utf8").trim().split("\n");
  expect(keys).toEqual(Array(runs).fill(keys[0]));
  expect(model.refusals).toEqual([]);
});

test("a message far over 32 KB goes through the bucket and comes back whole after a restart", async () => {
  const { folder } = await project(() => "Fine.");
  const text = `${Buffer.from(crypto.getRandomValues(new Uint8Array(60_000))).toString("base64")} \ufffe\uffff 中文 😀`;
  const first = await dev(folder);
  await first.post("s", { id: "one", text });
  await first.kill();
  expect((await (await dev(folder)).answered("s", "one")).map((message) => message.text)).toEqual([text, "Fine."]);
  for (const kind of ["message", "log"])
    expect(existsSync(join(folder, ".wakeloop/objects/wakeloop", kind))).toBe(true);
});
