import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

// This keeps evals.yaml in step with the agent, with no key. The provider is a fake, so it says nothing of any model.

interface Message {
  role: string;
  content: string | null;
}

const COMMAND = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const CALLS: [RegExp, string, object][] = [
  [/did I order|my parcel/, "list_orders", {}],
  [/by express/, "expedite", { id: "A-100" }],
  [/refund it/, "refund", { id: "A-100", reason: "Stale." }],
];

/** It makes the call that the last message asks for, and then passes the result on. */
function replyTo(messages: Message[]): object {
  const last = messages.at(-1);
  const text = last?.content ?? "";
  if (messages[0]?.content?.includes("The rubric:"))
    return { content: JSON.stringify({ reason: "As the record shows.", pass: text.includes("is down") }) };
  const [, name, input] = (last?.role === "user" && CALLS.find(([pattern]) => pattern.test(text))) || [];
  if (name === undefined) return { content: JSON.stringify({ answer: text, resolved: true }) };
  return { tool_calls: [{ id: "call", type: "function", function: { name, arguments: JSON.stringify(input) } }] };
}

test("the eval's cases fit the agent, and pass where the model does its part", async () => {
  const server = createServer(async (request, response) => {
    const { messages } = (await json(request)) as { messages: Message[] };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices: [{ message: replyTo(messages), finish_reason: "stop" }] }));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const provider = { OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1`, OPENAI_MODEL: "fake", OPENAI_API_KEY: "" };

  const { stdout } = await promisify(execFile)(process.execPath, [COMMAND, "eval", "--repeats", "1", "--json"], {
    cwd: fileURLToPath(new URL(".", import.meta.url)),
    env: { ...process.env, ...provider, OPENAI_EMBEDDING_MODEL: "" },
  });

  expect(JSON.parse(stdout)).toMatchObject({ verdict: "passed", passed: 4, failed: 0 });
});
