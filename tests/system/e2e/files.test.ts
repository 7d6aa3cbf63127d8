import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { s3Presigner } from "../../../shared/aws/presign.ts";
import { launch } from "../../cli/console/chromium.js";
import { browserTest } from "../../cli/console/support.ts";
import { serveApi } from "../../shared/channels/harness.ts";
import { CHECKOUT, folderWith } from "../../support/folders.ts";
import { hasMoto, startMoto } from "../../support/moto.ts";
import { agentSource, dev, TOKEN, until, wakeloop } from "../../support/processes.ts";
import { strictModel, textOf } from "../../support/strict-model.ts";

const NAME = "résumé 1.csv";
/** Its start keeps it from being taken for a kind that can be read. */
const LARGE = Buffer.concat([Buffer.alloc(64), randomBytes(12 * 1024 * 1024)]);
const NEVER = new Promise(() => {});
const ECHO = `defineTool({ name: "echo", description: "Sends the files back.", async *run(_, { files }) {
  for (const { name } of await files.list()) yield toolReturn(await files.read(name), { category: "file", name });
} })`;

const echoing = ({ messages }) => (messages.at(-1).role === "tool" ? "Here it is." : { call: "echo" });
const bytesAt = async (url) => Buffer.from(await (await fetch(url)).arrayBuffer());

async function project(respond = echoing, options = "") {
  const model = await strictModel(respond);
  onTestFinished(model.close);
  return { model, cwd: folderWith({ "agent.ts": agentSource({ model, tools: ECHO, options }) }) };
}

test("12 MB go up and come down byte for byte, with a kill after the upload and one before the answer", async () => {
  const { model, cwd } = await project((request, count) => (count === 2 ? NEVER : echoing(request)));
  let host = await dev(cwd);
  const init = { method: "POST", headers: { authorization: `Bearer ${TOKEN}` }, body: `{"size":${LARGE.length}}` };
  const { upload, url, method } = await (await fetch(`${host.url}/v1/sessions/s/uploads`, init)).json();
  expect((await fetch(url, { method, body: "too short" })).status).toBe(403);
  expect((await fetch(url, { method, body: LARGE })).status).toBe(200);
  await host.kill();

  host = await dev(cwd);
  await host.post("s", { id: "m", text: "Send it back.", files: [{ name: NAME, upload }] });
  await until(() => model.requests.length === 2);
  await host.kill();

  host = await dev(cwd);
  const [, answer, ...more] = await host.answered("s", "m");
  expect([answer, more]).toMatchObject([{ text: "Here it is.", files: [{ name: NAME }] }, []]);
  const response = await fetch(answer.files[0].url);
  expect(response.headers.get("content-disposition")).toMatch(/^attachment;.*UTF-8''r%C3%A9sum%C3%A9%201\.csv$/);
  expect(Buffer.from(await response.arrayBuffer()).equals(LARGE)).toBe(true);
});

test("run takes files of any size and saves those that come back, and export and takeover have them", async () => {
  const { cwd } = await project();
  writeFileSync(join(cwd, NAME), LARGE);
  // The agent's public address is no concern of a command's.
  const elsewhere = [];
  const env = { WAKELOOP_URL: await serveApi(({ path }) => [404, elsewhere.push(path)]) };
  const args = ["--session", "s", "--file", NAME, "--file", "agent.ts", "--save-to", "out"];
  const ran = await wakeloop(["run", "Send them back.", ...args], { cwd, env });
  expect([ran, elsewhere]).toMatchObject([{ code: 0, stdout: "Here it is.\n" }, []]);
  expect(ran.stderr).toMatch(/^Saved .*out.résumé 1\.csv\nSaved .*out.agent\.ts$/m);
  expect(readFileSync(join(cwd, "out", NAME)).equals(LARGE)).toBe(true);

  const exported = await wakeloop(["export", "http:s", "--save-to", "all"], { cwd });
  expect(exported.stdout).toContain("File: `résumé 1.csv (12,582,976 bytes)`");
  expect(readdirSync(join(cwd, "all")).sort()).toEqual(["agent (1).ts", "agent.ts", "résumé 1 (1).csv", NAME]);
  expect((await wakeloop(["takeover", "http:s"], { cwd })).stdout).toContain("  Here it is.\n  [File: résumé 1.csv (");
});

test("chat keeps an attached file past a command, and sends it with an empty line", async () => {
  const { cwd } = await project();
  writeFileSync(join(cwd, NAME), "a,b\n1,2\n");
  const input = "/attach résumé\\ 1.csv\n/help\n\n\n";
  const { code, stdout, stderr } = await wakeloop(["chat"], { cwd, input, env: { TMPDIR: folderWith({}) } });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/\/stop.*\nHere it is\.\n$/s)]);
  const saved = [...stderr.matchAll(/^Saved (.*)/gm)].map(([, path]) => path);
  expect(saved.map((path) => [path.startsWith(cwd), readFileSync(path, "utf8")])).toEqual([[false, "a,b\n1,2\n"]]);
});

test("a voice note is transcribed by the step function, with the provider's own request", async () => {
  const heard = [];
  const baseUrl = await serveApi(
    ({ path, body }) => heard.push([path, body.model, body.file.bytes]) && [200, { text: "Two teas." }],
  );
  const { model, cwd } = await project(() => "Coming.", `transcriptionModel: { id: "ear", baseUrl: "${baseUrl}" },`);
  const sound = Buffer.from("OggS\0\x02\xff\xfe sound", "latin1");
  writeFileSync(join(cwd, "note.ogg"), sound);
  expect(await wakeloop(["run", "--file", "note.ogg"], { cwd })).toMatchObject({ code: 0, stdout: "Coming.\n" });
  expect(heard).toEqual([["/audio/transcriptions", "ear", sound]]);
  expect(textOf(model.requests[0])).toContain("[Transcribed from a voice note]\nTwo teas.");
});

test("with no key, the analyst sums its sample and sends a table and a chart", async () => {
  const [cwd, example] = [folderWith({}), join(CHECKOUT, "examples/analyst")];
  const args = ["--agent", join(example, "agent.ts"), "--file", join(example, "sales.csv"), "--save-to", "out"];
  const { code, stdout } = await wakeloop(["run", "Which region sold the most?", ...args], { cwd });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^The tool answered:\n\n(\w+: [\d,.]+\n){3}$/)]);
  expect(readdirSync(join(cwd, "out")).sort()).toEqual(["totals.csv", "totals.png"]);
});

browserTest("the console downloads a message's file, and never shows it as a page", async () => {
  const { cwd } = await project();
  const [host, browser, html] = [await dev(cwd), await launch(), "<script>document.title = 'run'</script>"];
  onTestFinished(() => browser.close());
  await host.post("s", { id: "m", files: [{ name: "pagé.html", data: btoa(html) }] });
  await host.answered("s", "m");
  const page = await browser.newPage();
  await page.goto(`${await until(() => /http:\S+\?key=\S+/.exec(host.stderr)?.[0])}#/session?name=http:s`);
  const button = page.getByRole("button", { name: "pagé.html" }).nth(1);
  const [file] = await Promise.all([page.waitForEvent("download"), button.click()]);
  expect([file.suggestedFilename(), readFileSync(await file.path(), "utf8")]).toEqual(["pagé.html", html]);
  expect(page.url()).toContain("#/session");
});

// moto checks no signature, so this shows the form of the addresses, and not that S3 enforces them.
test.skipIf(!hasMoto())("the real presigner's addresses work on moto, and an upload's length is signed", async () => {
  const moto = await startMoto();
  onTestFinished(moto.close);
  await new S3Client(moto.config).send(new CreateBucketCommand({ Bucket: "files" }));
  const [presign, key] = [s3Presigner({ ...moto.env, WAKELOOP_BUCKET: "files" }), "bytes/test/a/t1-b"];
  const address = await presign({ method: "PUT", key, size: LARGE.length, seconds: 900 });
  const query = Object.fromEntries(new URL(address).searchParams);
  expect(query).toMatchObject({ "X-Amz-SignedHeaders": "content-length;host", "X-Amz-Expires": "900" });
  expect(Object.keys(query).filter((name) => /checksum/i.test(name))).toEqual([]);
  expect((await fetch(address, { method: "PUT", body: LARGE })).status).toBe(200);

  const disposition = `attachment; filename="r_sum_ 1.csv"; filename*=UTF-8''r%C3%A9sum%C3%A9%201.csv`;
  const link = await presign({ method: "GET", key, type: "text/csv", disposition, seconds: 300 });
  expect(new URL(link).searchParams.get("response-content-disposition")).toBe(disposition);
  expect((await bytesAt(link)).equals(LARGE)).toBe(true);
});
