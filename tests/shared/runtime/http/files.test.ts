import { expect, test } from "vitest";
import { manifestOf } from "../../../../shared/agent/manifest.ts";
import { toolReturn } from "../../../../shared/index.ts";
import { webhookApp } from "../../../../shared/runtime/http/app.ts";
import { FILE_BYTES_MAX } from "../../../../shared/storage/files.ts";
import { textIn, tool } from "../../../support/agents.ts";
import { docxWith } from "../../../support/office.js";
import { DAY_MS, serving } from "../waits/support.ts";

const base64 = (text) => Buffer.from(text).toString("base64");
const give = tool("give", ({ name }) => toolReturn("<script>alert(1)</script>", { category: "file", name }), {
  input: { type: "object" },
});

function serve(options) {
  const { bot, agent, model, forget } = serving({ tools: [give], ...options });
  const { cloud } = bot.host;
  const app = webhookApp(cloud.ports(), manifestOf(agent));
  const post = async (path, body, session = "test") => {
    const init = { method: "POST", headers: { authorization: "Bearer right" }, body: JSON.stringify(body) };
    const response = await app.request(`/v1/sessions/${session}/${path}`, init);
    await bot.run();
    return { status: response.status, ...(await response.json()) };
  };
  const bucket = (url, init) => cloud.presigned.serve(cloud.blobs, new Request(url, init));
  const put = async (url, body) =>
    (await bucket(url, { method: "PUT", body, headers: { "content-length": `${body.length}` } })).status;
  const linkTo = async (name) => {
    await bot.send(`Call give ${JSON.stringify({ name })}`);
    return (await bot.read()).messages.at(-1).files[0].url;
  };
  const uploads = () => cloud.blobs.under("upload/");
  return { bot, model, app, post, bucket, put, linkTo, uploads, forget };
}

test.each([
  ["plain", base64("total,ü??>")],
  ["a data URL", `data:text/csv;charset=utf-8;base64,${base64("total,ü??>")}`],
  ["wrapped", `${base64("total,ü??>").replace(/.{8}/, "$&\r\n")}\n`],
  ["for URLs", Buffer.from("total,ü??>").toString("base64url")],
])("base64 that is %s is read, with no text beside it", async (_, data) => {
  const { post, model } = serve();
  expect((await post("messages", { files: [{ name: "a.csv", data }] })).status).toBe(202);
  expect(textIn(model.requests[0])).toContain("[The text of a.csv]\ntotal,ü??>");
});

test.each([
  [{ name: "a", data: "AAAA" }, '"files" must be a list'],
  [["AAAA"], 'File 1 has no "name"'],
  [[{ name: "a" }], 'File 1 has no "data"'],
  [[{ name: "a", data: "https://example.org/a.csv" }], 'no "data" in base64'],
  [[{ name: "a", data: "plain words here" }], 'no "data" in base64'],
  [[{ name: "a", upload: "../../log/test" }], "that this agent has not given"],
  [Array(11).fill({ name: "a", data: "" }), "up to 10"],
])("the files %j are refused", async (files, cause) => {
  const { post, bot } = serve();
  expect(await post("messages", { text: "Hi", files })).toMatchObject({
    status: 400,
    error: { message: expect.stringContaining(cause) },
  });
  expect((await bot.read()).messages).toEqual([]);
});

test("a damaged file is named, and the rest of the message is answered", async () => {
  const { post, bot, model } = serve();
  const files = [
    { name: "cut.docx", data: docxWith("Hello").subarray(0, -30).toString("base64") },
    { name: "whole.txt", data: base64("fine") },
  ];
  await post("messages", { text: "Compare.", files });
  expect((await bot.read()).messages[1].text).toMatch(/could not read cut\.docx: it seems to be damaged/);
  expect(textIn(model.requests[0])).toMatch(/Compare\..*cut\.docx.*fine/s);
});

test("a command's words beside a file are no command", async () => {
  const { post, model } = serve();
  await post("messages", { text: "/stop", files: [{ name: "a.txt", data: base64("x".repeat(100_000)) }] });
  expect(model.requests.length).toBeGreaterThan(0);
});

test("onMessage masks a text file before anything readable is stored", async () => {
  const { bot } = serve({ hooks: { onMessage: ({ text }) => ({ text: text.replace("4242", "****") }) } });
  await bot.send("Here.", { files: [{ name: "4242.txt", data: "card 4242" }] });
  const [{ name, url }] = (await bot.read()).messages[0].files;
  expect([name, `${await bot.download(url)}`]).toEqual(["****.txt", "card ****"]);
});

test("an upload becomes a file that its address can no longer change", async () => {
  const { post, put, bot, uploads } = serve();
  const { status, upload, url, method } = await post("uploads", { size: 5 });
  expect([status, method, await put(url, "longer"), await put(url, "first")]).toEqual([201, "PUT", 403, 200]);
  const message = { id: "m1", text: "Here.", files: [{ name: "a.txt", upload }] };
  await post("messages", message);
  expect(uploads()).toEqual([]);
  await bot.clock.advance(6 * 60_000);
  await put(url, "other");
  await post("messages", message);
  const { messages } = await bot.read();
  expect([messages.length, `${await bot.download(messages[0].files[0].url)}`]).toEqual([2, "first"]);
  await bot.clock.advance(10 * 60_000);
  expect(await put(url, "later")).toBe(403);
});

test("an upload is one session's alone, and goes with it", async () => {
  const { post, put, bot, uploads, forget } = serve();
  await bot.send("Hello.");
  const { upload, url } = await post("uploads", { size: 6 });
  await put(url, "secret");
  await post("messages", { files: [{ name: "a.txt", upload }] }, "other");
  expect((await bot.read("other")).messages.at(-1).text).toContain("a.txt: its upload is missing");
  expect(uploads().length).toBe(1);
  await forget("http:test");
  expect(uploads()).toEqual([]);
});

test.each([
  [{}, 400],
  [{ size: "5" }, 400],
  [{ size: -1 }, 400],
  [{ size: FILE_BYTES_MAX + 1 }, 413],
  [{ size: FILE_BYTES_MAX }, 201],
])("asking for the upload %j gets %i", async (body, status) => {
  expect((await serve().post("uploads", body)).status).toBe(status);
});

test.each([
  ["page.html", "application/octet-stream", `filename="page.html"; filename*=UTF-8''page.html`],
  ["a.svg", "application/octet-stream", `filename="a.svg"; filename*=UTF-8''a.svg`],
  ["résumé 1.csv", "text/csv", `filename="r_sum_ 1.csv"; filename*=UTF-8''r%C3%A9sum%C3%A9%201.csv`],
  ['a";\r\nb=50%?#.txt', "text/plain", `filename="a_; b=50_?#.txt"; filename*=UTF-8''a%22%3B%20b%3D50%25%3F%23.txt`],
])("%j is a download from another origin", async (name, type, names) => {
  const { app, bucket, linkTo } = serve();
  const redirect = await app.request(await linkTo(name));
  const location = redirect.headers.get("location");
  expect([redirect.status, new URL(location).origin]).toEqual([302, "https://bucket.test"]);
  const { headers } = await bucket(location);
  expect([headers.get("content-type"), headers.get("content-disposition")]).toEqual([type, `attachment; ${names}`]);
});

test("no part of a link can be changed, and reading again gives one that works", async () => {
  const { app, bot, linkTo } = serve();
  const url = await linkTo("a.txt");
  const parts = url.split("/");
  for (let at = 4; at < parts.length; at++) {
    const changed = parts.with(
      at,
      parts[at].replace(/.$/, (last) => (last === "1" ? "2" : "1")),
    );
    expect((await app.request(changed.join("/"))).status).toBe(404);
  }
  await bot.clock.advance(DAY_MS + 2000);
  expect((await app.request(url)).status).toBe(410);
  expect((await app.request((await bot.read()).messages.at(-1).files[0].url)).status).toBe(302);
});
