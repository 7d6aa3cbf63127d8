import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { channel } from "../../../../shared/channels/index.ts";
import { FILES_MAX } from "../../../../shared/engine/stored-file.ts";
import { defineAgent, heartbeat, toolReturn, waitFor } from "../../../../shared/index.ts";
import { FILE_BYTES_MAX } from "../../../../shared/storage/files.ts";
import { sendToInbox } from "../../../../shared/storage/queue/send.ts";
import { agentTool } from "../../../../shared/tools/index.ts";
import { resultOf, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { zipOf } from "../../../support/office.js";
import { DAY_MS, obedient, serving } from "../waits/support.ts";

const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const fileOf = (data, name = "résumé 1.csv", more = {}) => toolReturn(data, { category: "file", name, ...more });
const give = tool("give", ({ name, text }) => fileOf(text ?? EVERY_BYTE, name), { input: { type: "object" } });
const list = tool("list", (_, { files }) => files.list());
const read = tool("read", async ({ name }, { files }) => (await files.read(name)).toString("hex"), {
  input: { type: "object" },
});
const agentWith = (options) => serving({ tools: [give, list, read], ...options });
const seen = async (bot, text, options) => (await bot.send(text, options)).at(-1).replace("Saw: ", "");
const namesIn = async (bot, options) => JSON.parse(await seen(bot, "Call list", options)).map(({ name }) => name);
const sentIn = async (bot, session) =>
  (await bot.read(session)).messages.flatMap(({ role, files = [] }) => (role === "assistant" ? files : []));

test.each([
  ["costs.csv", Buffer.from("a,b\r\n\xfc,2", "latin1"), "text/csv"],
  ["photo.png", PNG, "image/png"],
  ["photos.zip", zipOf({ "a.png": "" }), "application/zip"],
  ["no kind", EVERY_BYTE, "application/octet-stream"],
  ["empty.txt", Buffer.alloc(0), "text/plain"],
])("a tool reads the attachment %s as it was sent, in a later turn too", async (name, data, type) => {
  const { bot } = agentWith();
  const [reply] = await bot.send("Here.", { files: [{ name, data }] });
  expect(reply).toMatch(/^Saw: /);
  expect(JSON.parse(await seen(bot, "Call list"))).toEqual([{ name, type, size: data.length }]);
  if (data.length > 0) expect(await seen(bot, `Call read {"name":"${name}"}`)).toBe(data.toString("hex"));
  const [{ files }] = (await bot.read()).messages;
  expect([files, await bot.download(files[0].url)]).toEqual([[{ name, type, url: expect.any(String) }], data]);
});

test("the model is told an image's name, and of a file that only a tool could read", async () => {
  const { bot, model } = agentWith();
  const files = [
    { name: "scan", data: PNG },
    { name: "a.bin", data: EVERY_BYTE },
  ];
  await bot.send("", { files });
  expect(model.requests[0].messages.at(-1)).toMatchObject({
    images: 1,
    text: expect.stringMatching(/a\.bin, of 256 bytes\. You cannot read its kind.*files: "scan\.png"/s),
  });
});

test("an image with no name is among the files", async () => {
  const { bot } = agentWith();
  await bot.send("Look.", { images: [PNG.toString("base64")] });
  expect(JSON.parse(await seen(bot, "Call list"))).toEqual([
    { name: "image.png", type: "image/png", size: PNG.length },
  ]);
});

test("the newest file has a name, and no other is lost to it", async () => {
  const { bot } = agentWith();
  for (const data of ["first", "second"]) await bot.send("Here.", { files: [{ name: "a.csv", data }] });
  for (const text of ["third", "fourth"]) await bot.send(`Call give {"name":"a.csv","text":"${text}"}`);
  expect(await namesIn(bot)).toEqual(["a (1).csv", "a (2).csv", "a (3).csv", "a.csv"]);
  const texts = [];
  for (const name of ["a (1).csv", "a (2).csv", "a (3).csv", "a.csv"])
    texts.push(Buffer.from(await seen(bot, `Call read {"name":"${name}"}`), "hex").toString());
  expect(texts).toEqual(["first", "second", "third", "fourth"]);
});

test("a name is found however its accents are spelt, and a wrong one gets the list", async () => {
  const { bot } = agentWith();
  await bot.send("Here.", { files: [{ name: "C:\\fakepath\\re\u0301sume\u0301.txt", data: "x" }] });
  expect(await seen(bot, 'Call read {"name":"résumé.txt"}')).toBe("78");
  expect(await seen(bot, 'Call read {"name":"cv.txt"}')).toMatch(/E_NO_FILE: .* no file "cv.txt". It has "re/);
});

test("files are one session's, until /new, and the list is bounded", async () => {
  const many = tool(
    "many",
    function* ({ from }) {
      for (let index = 0; index < 20; index++) yield fileOf("x", `${from + index}.txt`);
    },
    { input: { type: "object" } },
  );
  const { bot } = serving({ tools: [many, list] });
  for (let from = 0; from <= FILES_MAX; from += 20) await bot.send(`Call many {"from":${from}}`);
  expect((await namesIn(bot)).length).toBe(FILES_MAX);
  expect(await namesIn(bot, { session: "other" })).toEqual([]);
  await bot.send("/new");
  expect(await namesIn(bot)).toEqual([]);
});

test("a tool that has read a file makes its session untrusted", async () => {
  const pay = tool("pay", () => "Paid.", { approval: "after-untrusted" });
  const { bot } = agentWith({ tools: [read, pay] });
  await bot.send("Look.", { files: [{ name: "a.png", data: PNG }] });
  expect(await seen(bot, "Call pay")).toBe("Paid.");
  await bot.send('Call read {"name":"a.png"}');
  expect(await seen(bot, "Call pay")).toContain("May I run this?");
});

test.each([
  ["bytes", () => EVERY_BYTE],
  ["a Blob", () => new Blob([EVERY_BYTE])],
  ["a Response", () => new Response(EVERY_BYTE)],
  ["a stream", () => Readable.from([EVERY_BYTE.subarray(0, 200), EVERY_BYTE.subarray(200)])],
])("a file given as %s comes with the answer, byte for byte", async (_, make) => {
  const { bot, model } = setUp([{ call: "give" }, "Here it is."], { tools: [tool("give", () => fileOf(make()))] });
  expect(await bot.send("Go.")).toEqual(["Here it is."]);
  const [file] = (await bot.read()).messages.at(-1).files;
  expect([file.name, file.type, await bot.download(file.url)]).toEqual(["résumé 1.csv", "text/csv", EVERY_BYTE]);
  expect(resultsIn(model.requests[1])[0]).toContain('"résumé 1.csv", of 256 bytes, goes to the person');
});

test.each([
  [() => fileOf({ a: 1 }), "must be text, bytes"],
  [() => fileOf(new Response("No.", { status: 404 })), "HTTP status 404"],
  [() => fileOf("x", "../"), "a file needs a name"],
  [() => toolReturn("x", { name: "a.txt" }), 'Add category: "file"'],
  [() => fileOf(Buffer.alloc(FILE_BYTES_MAX + 1)), "was not sent or kept: it is over the limit"],
])("the model is told why a file is not sent (%#)", async (run, cause) => {
  expect(await resultOf(tool("give", run))).toContain(cause);
});

test("a turn sends every file, also of one name, and also when it fails", async () => {
  const version = (text) => ({ call: "give", input: { name: "a.txt", text } });
  const { bot } = setUp([version("one"), version("two"), { fail: "No.", status: 401 }], { tools: [give] });
  await bot.send("Go.");
  const { error, files } = (await bot.read()).messages.at(-1);
  expect([error, files.length, `${await bot.download(files[1].url)}`]).toEqual([expect.any(String), 2, "two"]);
});

test("a file does not wait for an approval or an event", async () => {
  const pay = tool("pay", () => "Paid.", { approval: "always" });
  const { bot } = setUp([{ call: "give", input: { name: "quote.txt" } }, { call: "pay" }, "Done."], {
    tools: [give, pay],
  });
  await bot.send("Go.");
  expect(await sentIn(bot)).toMatchObject([{ name: "quote.txt" }]);
  await bot.send("/approve");
  expect((await sentIn(bot)).length).toBe(1);

  for (const background of [false, true]) {
    const run = function* () {
      yield fileOf("x", "form.txt");
      return waitFor({ key: "signed", timeoutSeconds: 86_400 });
    };
    const { bot: waiting } = serving({ tools: [tool("sign", run, { background }), list] });
    await waiting.send("Call sign");
    await waiting.event("signed", {});
    expect([await sentIn(waiting), await namesIn(waiting)]).toMatchObject([[{ name: "form.txt" }], ["form.txt"]]);
  }
});

test("a heartbeat that has nothing to say still sends its file", async () => {
  const heartbeats = [heartbeat({ name: "daily", every: "24h", prompt: "Report.", to: "http:test" })];
  const { bot } = setUp([{ call: "give", input: { name: "a.txt" } }, ""], { tools: [give], heartbeats });
  await bot.fire("daily");
  expect((await bot.read()).messages).toMatchObject([{ text: "", files: [{ name: "a.txt" }] }]);
});

test.each([
  ["takes the answer away", () => ({ text: "" })],
  ["fails", () => Promise.reject(new Error("down"))],
])("no file is sent if beforeReply %s", async (_, beforeReply) => {
  const { bot } = agentWith({ hooks: { beforeReply } });
  await bot.send('Call give {"name":"a.txt"}');
  expect(await sentIn(bot)).toEqual([]);
});

test("a personal tool's file is sent, and no later turn can read it", async () => {
  const { bot } = agentWith({ tools: [tool("payslip", () => fileOf("x"), { personal: true }), list] });
  await bot.send("Call payslip", { user: "ana" });
  expect([(await sentIn(bot)).length, await namesIn(bot, { user: "bo" })]).toEqual([1, []]);
});

test("a sub-agent reads its parent's files, and its own outlive its session", async () => {
  const copy = tool("copy", async (_, { files }) => fileOf(await files.read("in.txt"), "out.txt"));
  const helper = defineAgent({ name: "helper", instructions: "Help.", tools: [copy] });
  const script = (request) =>
    textIn(request).includes("The text of in.txt") && request.messages.at(-1).role === "user"
      ? { call: "helper", input: { task: "Call copy" } }
      : obedient(request);
  const { bot } = serving({ tools: [agentTool(helper)], script });
  await bot.send("Go.", { files: [{ name: "in.txt", data: "kept" }] });
  const { objects } = bot.host.cloud.blobs;
  const [own] = [...objects.keys()].filter((key) => key.startsWith("bytes/"));
  for (const key of objects.keys()) if (!key.includes(own.split("/")[2])) objects.delete(key);
  const [file] = await sentIn(bot);
  expect([file.name, `${await bot.download(file.url)}`]).toEqual(["out.txt", "kept"]);
});

test("forget and retention delete files, and their links end", async () => {
  for (const end of [({ forget }) => forget("http:test"), ({ bot }) => bot.clock.advance(4 * DAY_MS)]) {
    const served = agentWith({ retentionDays: 1 });
    const { bot } = served;
    await bot.send("Here.", { files: [{ name: "in.txt", data: "x" }] });
    await bot.send('Call give {"name":"out.txt"}');
    const [{ url }] = await sentIn(bot);
    await end(served);
    expect([...bot.host.cloud.blobs.objects.keys()]).toEqual([]);
    await expect(bot.download(url)).rejects.toThrow("E_NOT_FOUND");
  }
});

/** What a platform is sent when a tool gives two files. */
async function onPlatform(sendFile, { name = "résumé 1.csv", crashes = 0 } = {}) {
  const two = tool("two", function* () {
    yield fileOf(EVERY_BYTE, name);
    yield fileOf(PNG, "chart.png", { asPicture: true });
  });
  const channels = [channel({ name: "chat", module: "in memory", allow: "anyone" })];
  const { bot } = setUp([{ call: "two" }, "One | Two"], { tools: [two], channels });
  const sent = [];
  const note = (what) => sent.push(what) && { kind: "sent" };
  bot.host.couriers = {
    chat: {
      split: (text) => text.split(" | ").map((part) => ({ markup: part, plain: part })),
      send: async ({ text }) => note(text),
      ...(sendFile && { sendFile: async (file) => sendFile(file) ?? note(file) }),
    },
  };
  const incoming = { kind: "message", id: "1", conversation: "1", target: "1", sender: { id: "1" }, text: "Go." };
  const message = { kind: "incoming", session: "chat:1", channel: "chat", incoming, atMs: bot.clock.now() };
  await sendToInbox(bot.host.cloud.ports(), "test", message);
  if (crashes > 0) {
    await bot.run(() => sent.length >= crashes);
    bot.crash();
  }
  await bot.run();
  return { bot, sent };
}

test("a platform gets the text, and then each file", async () => {
  const { sent } = await onPlatform(() => {});
  expect(sent).toMatchObject([
    "One",
    "Two",
    { name: "résumé 1.csv", mediaType: "text/csv", bytes: EVERY_BYTE, isPicture: false },
    { name: "chart.png", mediaType: "image/png", isPicture: true },
  ]);
});

test.each([1, 2, 3, 4])("after a crash at part %i, no file is lost, and a repeat has the same key", async (crashes) => {
  const { sent } = await onPlatform(() => {}, { crashes });
  const files = sent.filter(({ name }) => name).map(({ name, idempotencyKey }) => `${name} ${idempotencyKey}`);
  expect([new Set(files).size, sent.length <= 5]).toEqual([2, true]);
});

test.each([
  ["has no uploads", undefined],
  ["refuses the file", () => ({ kind: "refused", reason: "Too large." })],
  ["keeps failing", () => ({ kind: "retry", reason: "Busy." })],
])("a platform that %s gets a link, which expires", async (_, sendFile) => {
  const { bot, sent } = await onPlatform(sendFile, { name: "a](evil.test) *b*.csv" });
  const [, label, url] = /^\[(.*)\]\(([^\s()]+)\) /.exec(sent[2]);
  expect([sent.length, label]).toEqual([4, "a\\](evil.test) \\*b\\*.csv"]);
  expect(await bot.download(url)).toEqual(EVERY_BYTE);
  await bot.clock.advance(7 * DAY_MS + 2000);
  await expect(bot.download(url)).rejects.toThrow("E_LINK_EXPIRED");
});
