import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { bundleFunction } from "../../../dist/infra/cdk/bundle.js";
import { loadProject } from "../../../dist/infra/project/load-agent.js";
import { sendJson, serve } from "../../../infra/local/loopback.ts";
import { folderWith } from "../../support/folders.ts";
import { NODE } from "../../system/bundles/lambda.ts";

const AGENT = `
import assert from "node:assert";
import * as crypto from "crypto";
import EventEmitter from "node:events";
import { readFile } from "node:fs/promises";
import { S3Client, GetObjectCommand } from "@aws-sdk/client-s3";
import OpenAI from "openai";
import { defineAgent } from "wakeloop";
import { gitDiff } from "wakeloop/tools";

globalThis.own = async (url) => {
  assert(new EventEmitter() && Object.keys(crypto).includes("webcrypto") && (await readFile("index.mjs")));
  assert.equal(new (class OutOfStock extends Error {})().constructor.name, "OutOfStock");
  await new S3Client({ endpoint: url, forcePathStyle: true }).send(new GetObjectCommand({ Bucket: "b", Key: "k" }));
  await new OpenAI({ apiKey: "own-key", baseURL: url }).models.list();
};
const unused = () => gitDiff({ projectRoot: "." });
export default defineAgent({ name: "own", instructions: "Help." });
`;

const textIn = (folder) =>
  readdirSync(folder)
    .flatMap((name) => (name.endsWith(".map") ? [] : readFileSync(join(folder, name), "utf8")))
    .join();

test("an agent's own code keeps its names, and gets Node's modules, its role's credentials and the whole OpenAI SDK", async () => {
  const folder = folderWith({ "agent.ts": AGENT });
  const { folder: cwd } = await bundleFunction(
    "step",
    await loadProject(join(folder, "agent.ts")),
    join(folder, "out"),
  );
  const seen = [];
  const server = await serve(0, async ({ headers }, response) => {
    seen.push([headers.authorization.split("/")[0], headers["x-amz-security-token"]]);
    sendJson(response, 200, { data: [] });
  });
  onTestFinished(server.close);
  const names = ["TABLE", "BUCKET", "SECRETS_PATH", "INBOX_URL", "WORK_URL"];
  const env = {
    ...Object.fromEntries(names.map((name) => [`WAKELOOP_${name}`, "unused"])),
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "the-role",
    AWS_SECRET_ACCESS_KEY: "dummy",
    AWS_SESSION_TOKEN: "its-token",
  };
  const script = `import("./index.mjs").then(() => own("${server.url}")).then(() => process.exit())`;
  await promisify(execFile)(NODE, ["--eval", script], { cwd, env });
  expect(seen).toEqual([
    ["AWS4-HMAC-SHA256 Credential=the-role", "its-token"],
    ["Bearer own-key", undefined],
  ]);
  expect(readdirSync(cwd).filter((name) => /^(html|page|pdfjs|actions|server|list)/.test(name))).toEqual([]);
  expect(textIn(cwd)).not.toMatch(/SKILL\.md|fromDisk/);
});

test("`tool` holds the skills' bodies apart from its code, `step` holds none, and neither holds a secret file", async () => {
  const folder = folderWith({
    "agent.ts": `import { defineAgent } from "wakeloop";
      import { skills } from "wakeloop/tools";
      export default defineAgent({ name: "own", tools: [skills({ folder: "skills" })] });`,
    "skills/tea/SKILL.md": "---\nname: tea\ndescription: the-description\n---\nthe-body",
    "skills/tea/.env": "KEY=the-secret",
  });
  const project = await loadProject(join(folder, "agent.ts"));
  const held = {};
  for (const name of ["step", "tool"]) {
    const bundle = await bundleFunction(name, project, join(folder, "out"));
    held[name] = textIn(bundle.folder).match(/the-(description|body|secret)|YAMLParseError/g);
    expect(readFileSync(join(bundle.folder, "index.mjs"), "utf8")).not.toContain("the-body");
  }
  expect(held).toEqual({
    step: ["the-description"],
    tool: ["the-description", "the-body"],
  });
});

test("only `tool` holds the knowledge's index, and no function holds its readers or a secret file", async () => {
  const folder = folderWith({
    "agent.ts": `import { defineAgent } from "wakeloop";
      import { knowledge } from "wakeloop/tools";
      export default defineAgent({ name: "own", tools: [knowledge({ folder: "help" })] });`,
    "help/tea.html": "<p>the-passage</p>",
    "help/.notes.md": "the-secret",
  });
  const project = await loadProject(join(folder, "agent.ts"));
  const held = {};
  for (const name of ["step", "tool", "heartbeat"]) {
    const bundle = await bundleFunction(name, project, join(folder, "out"));
    held[name] = textIn(bundle.folder).match(/the-(passage|secret)|YAMLParseError|sphinxsidebar/g);
    expect(textIn(bundle.folder).includes("Nothing matches"), name).toBe(name === "tool");
  }
  expect(held).toEqual({ step: null, tool: ["the-passage"], heartbeat: null });
});

test("`heartbeat` holds no sandbox, but does hold the tools that a check can run", async () => {
  const folder = folderWith({
    "agent.ts": `import { defineAgent, heartbeat } from "wakeloop";
      import { runCode, webFetch } from "wakeloop/tools";
      const heartbeats = [heartbeat({ name: "up", every: "1h", to: "http:ops", prompt: "Look.", check: () => "Up" })];
      export default defineAgent({ name: "own", tools: [runCode(), webFetch()], heartbeats });`,
  });
  const { lazyChunks } = await bundleFunction("heartbeat", await loadProject(join(folder, "agent.ts")), folder);
  const sources = lazyChunks.map(({ source }) => source).join("\n");
  expect(sources.match(/tools\/sandbox|quickjs|(?<=tools\/web\/)page/g)).toEqual(["page"]);
});

test.each([
  ["no http", "", []],
  ["a token", 'http({ token: secret("T") })', ["mcp", "openai"]],
])("with %s, `webhook` holds only the API's code that it can reach", async (_name, channel, chunks) => {
  const folder = folderWith({
    "agent.ts": `import { defineAgent, secret } from "wakeloop";
      import { http } from "wakeloop/channels";
      export default defineAgent({ name: "own", channels: [${channel}] });`,
  });
  const { lazyChunks } = await bundleFunction(
    "webhook",
    await loadProject(join(folder, "agent.ts")),
    join(folder, "out"),
  );
  expect(lazyChunks.flatMap(({ file }) => /^(jwt|mcp|openai)-/.exec(file)?.[1] ?? []).sort()).toEqual(chunks);
});
