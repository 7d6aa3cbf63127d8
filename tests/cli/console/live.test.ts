import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { gate } from "../../support/agents.ts";
import { folderWith, git, repositoryWith, write } from "../../support/folders.ts";
import { agentSource, dev, startWakeloop, until, wakeloop } from "../../support/processes.ts";
import { asStage } from "../../support/stage.ts";
import { strictModel, textOf } from "../../support/strict-model.ts";
import {
  addressOf,
  authorizationFor,
  browserTest,
  open,
  pane,
  picture,
  say,
  sessionAt,
  textsOf,
  unfold,
} from "./support.ts";

const COMMIT = `defineTool({ name: "commit", description: "Commits.", approval: "always", run: () => "Committed as 4f2a." })`;
const BRANCH = `defineTool({ name: "branch", description: "Names it.", promptPosition: ["before-input"], formatPrompt: () => "On main.", run: () => "main" })`;

function changedRepository(files) {
  const repository = repositoryWith({});
  const source = (index) => `export const value${index} = "${"a few words ".repeat(8)}";\n`.repeat(12);
  write(repository, Object.fromEntries(Array.from({ length: files }, (_, at) => [`file-${at}.ts`, source(at)])));
  git(repository, "add", "--all");
  return repository;
}

/** The prompt pane's text, message by message. */
async function shownPrompt(page) {
  await page.locator(".segments").waitFor();
  await unfold(page, ".segments > li > details:first-child");
  await expect.poll(() => page.locator(".segments > li:not(:has(> :first-child > pre))").count()).toBe(0);
  const segments = await page
    .locator(".segments > li")
    .evaluateAll((all) => all.map((item) => ({ ...item.dataset, text: item.querySelector("pre").textContent })));
  const messages = new Map();
  for (const { message, role, text } of segments)
    messages.set(message, [role, (messages.get(message)?.[1] ?? "") + text]);
  return [...messages.values()].map(([role, text]) => [role, role === "definition" ? JSON.parse(text) : text]);
}

/** A request's body, in the same form. */
const receivedPrompt = ({ tools = [], messages }) => [
  ...tools.map((tool) => ["definition", tool.function]),
  ...messages.flatMap(({ role, content, tool_calls = [] }) => [
    ...(content ? [[role, content]] : []),
    ...tool_calls.map((call) => ["call", call.function.arguments]),
  ]),
];

browserTest("a 200-file review is sent, watched, approved and opened, and its prompts are the model's", async () => {
  const [batches, ending] = [[gate(), gate()], gate()];
  const chunk = (delta, reason) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: reason }] })}\n\n`;
  const model = await strictModel(async (request, number) => {
    if (request.tools === undefined) {
      await batches[number - 3]?.opened;
      return `Batch ${number} adds constants.`;
    }
    const results = request.messages.filter(({ role }) => role === "tool").length;
    if (results < 2) return { call: ["git_diff", "commit"][results] };
    return async (response) => {
      response.writeHead(200, { "content-type": "text/event-stream" }).write(chunk({ content: "It is **committed**" }));
      await ending.opened;
      response.end(`${chunk({ content: " as `4f2a`." }, "stop")}data: [DONE]\n\n`);
    };
  });
  onTestFinished(model.close);
  const tools = `gitDiff({ projectRoot: ${JSON.stringify(changedRepository(200))} }), ${COMMIT}, ${BRANCH}`;
  const cwd = folderWith({ "agent.ts": agentSource({ model, tools }) });
  const page = await open(await addressOf(await dev(cwd)));
  await page.getByText("No sessions yet").waitFor();
  await picture(page, "empty");
  await page.getByRole("button", { name: "New chat" }).click();
  await say(page, "Review and commit.");

  const [chat, bar] = [pane(page, "Chat"), page.getByRole("progressbar", { name: "Reading" })];
  let read = 0;
  for (const batch of batches) {
    await expect.poll(() => bar.evaluate(({ value }) => value), { timeout: 90_000 }).toBeGreaterThan(read);
    read = await bar.evaluate(({ value }) => value);
    await chat.getByText(`git_diff ${read}/200 read`).waitFor();
    expect([read < 200, await bar.getAttribute("max")]).toEqual([true, "200"]);
    await picture(page, "reading");
    batch.open();
  }

  await chat.getByRole("button", { name: "Approve" }).click();
  await textsOf(chat.locator(".draft strong")).toEqual(["committed"]);
  expect(await chat.getByRole("button", { name: "Approve" }).count()).toBe(0);
  ending.open();
  await textsOf(chat.locator("article code, .draft")).toEqual(["4f2a"]);

  const requests = pane(page, "Timeline").getByRole("link", { name: /^(Model request|Reading)/ });
  await textsOf(requests).toHaveLength(model.requests.length);
  for (const index of [0, 2, model.requests.length - 1]) {
    await requests.nth(index).click();
    await requests.nth(index).and(page.locator("[aria-current=true]")).waitFor();
    expect(await shownPrompt(page)).toEqual(receivedPrompt(model.requests[index]));
  }
  const prompt = pane(page, "Prompt");
  expect(await prompt.textContent()).toMatch(/of 32,000 tokens.*matches the request/);
  expect(await prompt.locator(".segments strong").allTextContents()).toEqual(
    expect.arrayContaining(["Instructions", "Tool's section", "Input", "Notes on chunks", "Tool result"]),
  );

  // The last prompt has only the notes, and the chunks behind them open.
  expect(textOf(model.requests.at(-1))).not.toContain("value199");
  await prompt.getByText("Open the whole output").click();
  await prompt.getByRole("button", { name: "Show more" }).waitFor();
  await prompt.getByLabel("Filter the output").fill("no such file");
  await prompt.getByText("Nothing matches.").waitFor();
  await prompt.getByLabel("Filter the output").fill("FILE-99.ts");
  await textsOf(prompt.locator(".piece > summary")).toEqual([expect.stringContaining("file-99.ts")]);
  await textsOf(prompt.locator("[data-line=added]")).toEqual(
    Array(12).fill(expect.stringMatching(/^\+export const value99 =/)),
  );
  await prompt.locator(".diff").scrollIntoViewIfNeeded();
  await picture(page, "chunks");

  write(cwd, { "agent.ts": readFileSync(join(cwd, "agent.ts"), "utf8").replace("Be of use.", "Be brief.") });
  await textsOf({
    async allTextContents() {
      await page.reload();
      await prompt.getByText(/of 32,000 tokens/).waitFor();
      return prompt.getByRole("status").allTextContents();
    },
  }).toEqual([expect.stringMatching(/code has changed.*may differ/)]);
  expect(await prompt.textContent()).not.toContain("matches the request");
});

browserTest(
  "wakeloop console chats beside dev and on a stage, and only reads a folder that nothing serves",
  async () => {
    const options = `heartbeats: [heartbeat({ name: "digest", cron: "0 9 * * *", prompt: "Sum up.", to: "http:ops" })],`;
    const cwd = folderWith({ "agent.ts": agentSource({ options }) });
    const host = await dev(cwd);
    const places = [
      ["local", [], {}],
      ["AWS · prod", ["--stage", "prod"], await asStage(cwd)],
    ];
    for (const [index, [place, args, env]] of places.entries()) {
      const run = startWakeloop(["console", ...args], { cwd, env });
      const page = await open(sessionAt(await addressOf(run), "http:ops"));
      await page.getByText(place, { exact: true }).waitFor();
      await say(page, `Hello from ${place}.`);
      await textsOf(page.locator("article[data-role=assistant]")).toHaveLength(index + 1);
      await page.getByRole("link", { name: "Schedules" }).click();
      await textsOf(page.getByRole("article", { name: "digest" })).toEqual([
        expect.stringMatching(/Next run.*\d:00:00/),
      ]);
      expect((await run.kill("SIGINT")).code).toBe(0);
      await page.getByRole("alert").first().getByText("does not answer").waitFor();
    }

    await host.kill("SIGTERM");
    const page = await open(sessionAt(await addressOf(startWakeloop(["console"], { cwd })), "http:ops"));
    await textsOf(page.getByRole("article")).toHaveLength(4);
    await page.getByText(/not running.*wakeloop dev/).waitFor();
    expect(await page.getByRole("textbox").count()).toBe(0);
    expect((await wakeloop(["sessions"], { cwd })).stdout).toContain("http:ops");
  },
);

browserTest("a slow request has a row, messages wait behind it, and Stop ends it and says so", async () => {
  let [closed, write] = [0, undefined];
  const model = await strictModel(() => async (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(":\n\n");
    write = (content) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`);
    await new Promise((done) => response.on("close", done));
    closed++;
  });
  onTestFinished(model.close);
  const page = await open(
    sessionAt(await addressOf(await dev(folderWith({ "agent.ts": agentSource({ model }) }))), "http:a"),
  );
  await say(page, "One.");
  const row = page.locator(".span[data-kind=model]");
  await textsOf(row).toEqual([expect.stringMatching(/^Model request under way\d+\.\d s$/)]);
  await textsOf(row).not.toEqual(await row.allTextContents());
  await until(() => write);
  for (const [piece, soFar] of [
    ["Once", "Once"],
    [" upon <b>a", "Once upon <b>a"],
  ]) {
    write(piece);
    await textsOf(page.locator(".draft p")).toEqual([soFar]);
  }
  for (const text of ["Two.", "Three."]) {
    await say(page, text);
    await page.locator(".queued", { hasText: text }).waitFor();
  }
  await page.reload();
  await textsOf(page.locator(".draft p, .queued")).toEqual(["Once upon <b>a", "waitingTwo.", "waitingThree."]);
  await picture(page, "under-way");

  await page.getByRole("button", { name: "Stop" }).click();
  await textsOf(page.locator(".message p")).toEqual(["One.", "Two.", "Three.", "/stop", "Stopped."]);
  await until(() => closed === 1);
  await textsOf(page.locator(".session-head button")).toEqual(["Take over"]);
  expect(model.requests).toHaveLength(1);
});

browserTest("the open tab tells of a failed reload, and works on after dev restarts", async () => {
  const cwd = folderWith({ "agent.ts": agentSource() });
  let host = await dev(cwd);
  const address = await addressOf(host);
  const page = await open(sessionAt(address, "http:a"));
  write(cwd, { "agent.ts": `throw new Error("A <b>slip</b>.");` });
  await textsOf(page.getByRole("alert")).toEqual([expect.stringMatching(/reload failed.*A <b>slip<\/b>/s)]);
  await picture(page, "reload");
  write(cwd, { "agent.ts": agentSource() });
  await textsOf(page.getByRole("alert")).toEqual([]);

  await host.kill("SIGTERM");
  await page.getByRole("alert").first().getByText("does not answer").waitFor();
  const old = new URL(address);
  const heard = new Set();
  const listener = await serve(Number(old.port), ({ headers }, response) => {
    heard.add(headers.authorization);
    response.writeHead(401, { "x-challenge": "chosen" }).end("Not the console.");
  });
  await until(() => heard.size > 1).finally(listener.close);
  host = await dev(cwd);
  expect(await addressOf(host)).toBe(address);
  expect([...heard].join()).not.toContain(old.searchParams.get("key"));
  for (const authorization of heard) {
    const init = { method: "POST", headers: { authorization }, body: "{}" };
    expect((await fetch(`${old.origin}/api/overview`, init)).status).toBe(401);
  }
  await textsOf(page.getByRole("alert")).toEqual([]);
  await say(page, "Hello.");
  await page.locator("article[data-role=assistant]").waitFor();
  await page.getByRole("button", { name: "Save as test" }).click();
  await page.getByText("Downloaded replay.json.").waitFor();
  expect(statSync(join(cwd, ".wakeloop/wakeloop-console.json")).mode & 0o077).toBe(0);

  await host.kill("SIGTERM");
  const squatter = await serve(Number(old.port), (_request, response) => void response.destroy());
  onTestFinished(squatter.close);
  const moved = new URL(await addressOf(await dev(cwd)));
  expect([moved.port === old.port, moved.search === old.search]).toEqual([false, false]);
});

test("dev's own port, which a tunnel would expose, serves none of the console", async () => {
  const host = await dev(folderWith({ "agent.ts": agentSource() }));
  const address = new URL(await addressOf(host));
  const headers = { authorization: await authorizationFor(address) };
  const statuses = (origin) =>
    Promise.all([fetch(origin), fetch(`${origin}/api/sessions`, { method: "POST", headers, body: "{}" })]).then((all) =>
      all.map(({ status }) => status),
    );
  expect([address.hostname, await statuses(address.origin), await statuses(host.url)]).toEqual([
    "127.0.0.1",
    [200, 200],
    [404, 404],
  ]);
});
