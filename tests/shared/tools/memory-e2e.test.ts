import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../support/folders.ts";
import { agentSource, wakeloop } from "../../support/processes.ts";

const project = () =>
  folderWith({ "agent.ts": agentSource({ prelude: 'import { memory } from "wakeloop/tools";', tools: "memory()" }) });

/** It remembers when it is told to, and otherwise answers with its whole prompt. */
function reply({ messages }) {
  const call = { id: "c", type: "function", function: { name: "remember", arguments: '{"text":"Likes oolong."}' } };
  const message =
    messages.at(-1).content === "Note it." ? { tool_calls: [call] } : { content: JSON.stringify(messages) };
  return { choices: [{ message, finish_reason: "stop" }] };
}

test("what one process remembers, the next finds by meaning in another session", { timeout: 120_000 }, async () => {
  const keys = new Set();
  const server = createServer(async (request, response) => {
    const body = await json(request);
    keys.add(request.headers.authorization);
    const data = body.input?.map((text) => ({ embedding: /oolong|thirsty/.test(text) ? [1, 0] : [0, 1] }));
    response.end(JSON.stringify(request.url === "/v1/embeddings" ? { data } : reply(body)));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/v1`;
  const env = { OPENAI_BASE_URL: url, OPENAI_API_KEY: "sk-test", OPENAI_MODEL: "m", OPENAI_EMBEDDING_MODEL: "e" };
  const cwd = project();
  const run = (text, session) => wakeloop(["run", text, "--session", session, "--data", "data"], { cwd, env });
  expect((await run("Note it.", "one")).stdout).toMatch(/Remembered as \w+\."/);
  expect((await run("I am thirsty.", "two")).stdout).toMatch("Likes oolong.");
  expect([...keys]).toEqual(["Bearer sk-test"]);
});

test("a stack gives the tool function the embedding model, and asks for its key", { timeout: 120_000 }, async () => {
  const env = { OPENAI_MODEL: "m", OPENAI_EMBEDDING_MODEL: "e" };
  const { code, stdout, stderr } = await wakeloop(["synth", "--out", "out"], { cwd: project(), env });
  expect(code, stderr).toBe(0);
  const { Resources } = JSON.parse(readFileSync(stdout.trim(), "utf8"));
  const [, tool] = Object.entries(Resources).find(([id]) => /^AgentTool[0-9A-F]{8}$/.test(id));
  expect(tool.Properties.Environment.Variables.OPENAI_EMBEDDING_MODEL).toBe("e");
  expect(stderr).toMatch("/tool/OPENAI_API_KEY");
});
