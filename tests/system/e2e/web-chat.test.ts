import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { upToLastQuestion } from "../../../examples/web-chat/page/history.ts";
import { serveDemoModel } from "../../../infra/local/demo/server.ts";
import { launch } from "../../cli/console/chromium.js";
import { browserTest, picture, textsOf } from "../../cli/console/support.ts";
import { gate } from "../../support/agents.ts";
import { folderWith } from "../../support/folders.ts";
import { startNode, until } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const chunk = (content, reason) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason: reason }] })}\n\n`;

/** An answer that halts after its start. Without an end, the model's connection then breaks. */
const halting =
  (start, { opened }, end) =>
  async (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(chunk(start));
    await opened;
    if (end === undefined) response.destroy();
    else response.end(`${chunk(end, "stop")}data: [DONE]\n\n`);
  };

/** The example as its command starts it, on a model that makes these moves in turn. */
async function openExample(moves) {
  const model = await strictModel(() => moves.shift());
  onTestFinished(model.close);
  const env = { OPENAI_BASE_URL: model.url, OPENAI_MODEL: "strict" };
  const run = startNode("examples/web-chat/start.js", ["--port", "0"], { cwd: folderWith({}), env });
  onTestFinished(() => run.kill("SIGTERM"));
  const browser = await launch();
  onTestFinished(() => browser.close());
  const address = await until(() => {
    if (run.child.exitCode !== null) throw new Error(`It exited: ${run.stderr}`);
    return /Open (\S+) to chat/.exec(run.stdout)?.[1];
  });
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  // The test can cut the page's open streams, as a network would.
  await page.addInitScript(() => {
    const [real, streams] = [fetch, []];
    window.cut = () => {
      for (const stream of streams.splice(0)) stream.error(new TypeError("network error"));
    };
    window.fetch = async (url, init) => {
      const response = await real(url, init);
      if (!url.includes("/ai-sdk") || response.status !== 200) return response;
      return new Response(response.body.pipeThrough(new TransformStream({ start: (it) => void streams.push(it) })));
    };
  });
  await page.goto(address);
  return { page, model, faults };
}

browserTest("the web chat streams, resumes, asks for approval, stops and lists its chats", async () => {
  const moves = [];
  const { page, model, faults } = await openExample(moves);
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const ask = async (text, ...answers) => {
    moves.push(...answers);
    await page.getByLabel("Message").fill(text);
    await press("Send");
  };
  const said = [];
  const shows = (...more) => textsOf(page.locator("article p")).toEqual([...said, ...more]);
  const settles = async (...more) => {
    await shows(...more);
    said.push(...more);
    await page.locator("[type=submit]:enabled").waitFor();
  };

  // A reload and a lost connection in mid-answer. Markup stays text.
  const first = gate();
  await ask("Hello", halting("Hello, <b>Ana</b>.", first, " 你好!"));
  await shows("Hello", "Hello, <b>Ana</b>.");
  await page.reload();
  await shows("Hello", "Hello, <b>Ana</b>.");
  await Promise.all([page.waitForResponse(/\/stream\?/), page.evaluate(() => window.cut())]);
  first.open();
  await settles("Hello", "Hello, <b>Ana</b>. 你好!");
  expect(model.requests).toHaveLength(1);
  expect(model.requests[0].messages[0].content).toContain("the platform team");

  // The turn ends while the page is away.
  const second = gate();
  await ask("Go on", halting("One,", second, " two."));
  await shows("Go on", "One,");
  const address = page.url();
  const { agentUrl, token } = await (await fetch(new URL("/sign-in", address))).json();
  await page.goto("about:blank");
  second.open();
  await until(async () => {
    const url = `${agentUrl}/v1/sessions/${new URL(address).hash.slice(1)}/messages`;
    return (await (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).json()).status === "idle";
  }, 150);
  await page.goto(address);
  await settles("Go on", "One, two.");

  // The model begins again.
  const third = gate();
  await ask("Again", halting("A false start", third), "A fresh answer.");
  await shows("Again", "A false start");
  third.open();
  await settles("Again", "A fresh answer.");

  // An approval is given after a reload, and another is refused.
  const restart = { call: "restart_service", input: { service: "search" } };
  const lastCall = page.locator(".call").last();
  await ask("Restart search", restart, "It is back.");
  await page.getByText("needs approval").waitFor();
  await page.reload();
  await page.getByText("needs approval").waitFor();
  await picture(page, "web-chat-approval");
  await press("Approve");
  await settles("Restart search", "It is back.");
  await textsOf(lastCall.locator("pre")).toEqual(["search was restarted for Ana."]);
  await ask("Once more", restart, "I left it.");
  await press("Deny");
  await settles("Once more", "I left it.");
  await textsOf(lastCall.locator("span")).toEqual(["denied"]);

  // A tool shows its progress, and the answer after it is stopped.
  await ask("Check", { call: "check_services" }, halting("All is", gate()));
  await page.getByText(/^checking /).waitFor();
  await shows("Check", "All is");
  await picture(page, "web-chat-streaming");
  await press("Stop");
  await settles("Check", "All is", "Stopped.");

  // Another chat, and back. The words of a stopped answer are not stored.
  const firstChat = said.splice(0).filter((text) => text !== "All is");
  await press("New chat");
  await page.getByText("How can I help").waitFor();
  await ask("Hi", "Hi there.");
  await settles("Hi", "Hi there.");
  await textsOf(page.getByRole("link")).toHaveLength(2);
  await page.getByRole("link").last().click();
  await textsOf(page.locator("article p")).toEqual(firstChat);
  expect([faults, moves, await page.getByRole("alert").count()]).toEqual([[], [], 0]);
});

test("the page's history follows an edit, and keeps words that only look like a command", () => {
  const history = [
    { id: "a", role: "user", text: "/stop worrying" },
    { id: "b", role: "assistant", text: "/stop" },
    { id: "c", role: "user", text: "Old" },
    { id: "d", role: "assistant", text: "Old answer" },
    { id: "e", role: "user", text: "New", replaces: "c" },
    { id: "f", role: "assistant", text: "New answer" },
    { id: "g", role: "user", text: "/approve 1 #0a1b2c3d" },
  ];
  expect(upToLastQuestion(history).map(({ id }) => id)).toEqual(["a", "b", "e"]);
});

test("the demo model can write its answer word by word", async () => {
  const piecesAt = async (wordMs) => {
    const demo = await serveDemoModel(wordMs);
    onTestFinished(demo.close);
    const body = JSON.stringify({ stream: true, messages: [{ role: "user", content: "Hi" }] });
    const frames = (await (await fetch(demo.url, { method: "POST", body })).text()).match(/\{.*/g);
    return frames.map((frame) => JSON.parse(frame).choices[0].delta.content ?? "");
  };
  const paced = await piecesAt(1);
  expect(paced.slice(0, 2)).toEqual(["I ", "am "]);
  expect(await piecesAt(0)).toEqual([paced.join("")]);
});

browserTest("the web chat attaches files, and downloads those that come back, after a reload too", async () => {
  const moves = [];
  const { page, model, faults } = await openExample(moves);
  const attach = async (name, bytes, ...answers) => {
    moves.push(...answers);
    await page.getByLabel("Attach a file").setInputFiles({ name, mimeType: "", buffer: Buffer.from(bytes) });
    await page.locator("[type=submit]:enabled").click();
  };
  const download = async (name) => {
    const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
    return [file.suggestedFilename(), readFileSync(await file.path(), "utf8")];
  };
  await attach("résumé 1.csv", "a,b\n1,2", { call: "export_services" }, "Here it is.");
  expect(await download("services.csv")).toEqual(["services.csv", "service\ncheckout\nsearch\nmail\n"]);
  expect(JSON.stringify(model.requests[0])).toContain("a,b\\n1,2");

  // Together they are more than a request may hold.
  for (const name of ["one.bin", "two.bin"]) {
    await attach(name, Buffer.alloc(2_400_000, 1), `I have ${name}.`);
    await page.getByText(`I have ${name}.`).waitFor();
  }
  await attach("large.bin", Buffer.alloc(3_000_000));
  await page.getByText("large.bin is over 2.5 MB").waitFor();
  await page.reload();
  expect(await download("résumé 1.csv")).toEqual(["résumé 1.csv", "a,b\n1,2"]);
  expect(faults).toEqual([]);
});
