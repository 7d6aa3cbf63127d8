import fc from "fast-check";
import { expect, test } from "vitest";
import { modelSettings } from "../../../../shared/agent/model-settings.ts";
import { defineAgent, toolReturn } from "../../../../shared/index.ts";
import { modelClient } from "../../../../shared/models/client.ts";
import { tool } from "../../../support/agents.ts";
import { refusalOf } from "../../../support/strict-model.ts";
import { failing, reply, setUpRaw } from "../../runtime/step/raw-model.ts";

const MODELS = [
  { id: "a", api: "chat", contextTokens: 8000 },
  { id: "b", api: "chat", contextTokens: 4000, alternateRoles: true },
  { id: "c", api: "responses", contextTokens: 6000 },
].map((model) => ({ ...model, baseUrl: "http://127.0.0.1:1/v1" }));

const text = fc
  .tuple(fc.constantFrom("word ", "中", "😀", "a😀", "x\ud83d", "\ude00"), fc.constantFrom(1, 9, 700, 1500, 6000))
  .map(([piece, times]) => piece.repeat(times));
const call = fc.record({
  providerId: fc.constantFrom("", "same", "same", "other", "x".repeat(90), "\ud83d"),
  tool: fc.constantFrom("plain", "parts", "later", "guarded", "throws", "no such tool"),
  arguments: fc.oneof(
    fc.constantFrom("{}", "", "{", "[]"),
    text.map((value) => `{"text":"${value.slice(0, 3001)}"}`),
  ),
});
const calls = fc.array(call, { minLength: 1, maxLength: 3 }).map((made) => reply("", { calls: made }));
const move = fc.record({
  result: fc.oneof(
    { weight: 6, arbitrary: calls },
    { weight: 2, arbitrary: text.map((said) => reply(said.slice(0, 2001))) },
    calls.map((made) => ({ ...made, text: "Cut", cut: true })),
    fc.constant(reply("Commentary.", { answer: "" })),
    fc.constantFrom("busy", "overflow", "state", "policy", "key").map((kind) => failing(kind)),
  ),
  meanwhile: fc.constantFrom(...Array(8).fill(undefined), "crash", "deploy", "deploy", "/stop", "More."),
});
const messages = fc.array(fc.oneof({ weight: 6, arbitrary: text }, fc.constantFrom("/approve", "/stop", "/new")), {
  minLength: 6,
  maxLength: 10,
});

/** What a provider would want back with this reply. */
function withOpaque(result, { api, identity }) {
  if (result.kind !== "reply") return result;
  const items = [
    { type: "reasoning", id: "rs", encrypted_content: "sealed" },
    ...(result.text === "" ? [] : [{ type: "message", role: "assistant", content: [{ text: result.text }] }]),
    ...result.calls.map(({ providerId }) => ({ type: "function_call", call_id: providerId })),
  ];
  return {
    ...result,
    opaque: { provider: identity, fields: api === "chat" ? { reasoning_content: "hm" } : { items } },
  };
}

function problemIn(body) {
  if (/(?<!\\)(\\\\)*\\ud[89a-f]/i.test(JSON.stringify(body))) return "malformed Unicode";
  if (body.messages?.some(({ content, tool_calls }) => !content && !tool_calls)) return "an empty message";
  if (body.messages) return refusalOf(body, Number.POSITIVE_INFINITY);
  const [used, open] = [new Set(), []];
  for (const { type, role, call_id: id } of body.input) {
    if (type === "function_call") {
      if (!id || used.has(id)) return "a bad call id";
      used.add(id);
      open.push(id);
    }
    if (type === "function_call_output" && open.shift() !== id) return "a result with no call";
    if (role === "user" && open.length > 0) return "a call with no result";
  }
  return open.length > 0 ? "a call with no result" : undefined;
}

test("through any cut, stop, crash, compaction or change of model, requests pair calls and are well-formed", async () => {
  const bodies = [];
  const transport = async (_url, { body }) => {
    bodies.push(JSON.parse(body));
    return new Response("", { status: 400 });
  };
  const reached = new Set();
  const property = fc.asyncProperty(messages, fc.array(move, { minLength: 25 }), text, async (said, moves, output) => {
    const tools = [
      tool("plain", () => output),
      tool("parts", () => [1, 2].map(() => toolReturn(output, { category: "map", summary: "\ud83d" })).values()),
      tool("later", () => output, { background: true }),
      tool("guarded", () => "", { approval: "always" }),
      tool("throws", () => Promise.reject(new Error(output))),
    ];
    let [deploys, asks] = [0, 0];
    const options = () => ({ tools, model: MODELS[deploys % 3], fallbackModel: MODELS[(deploys + 1) % 3] });
    const respond = async (request) => {
      const settings = modelSettings(bot.host.agent[request.role], {});
      const send = modelClient(() => settings, { ...bot.host.cloud.ports(), transport });
      await send(request, { ...request, cacheKey: "", signal: new AbortController().signal });
      expect(bodies.splice(0).map(problemIn)).toEqual([undefined]);

      const hasCalls = request.messages.some((message) => message.calls?.length > 0);
      reached.add(hasCalls ? `calls to ${settings.id}` : request.purpose);
      if (request.purpose !== "ask") return reply("Noted 😀\ud83d.");
      const { result = reply("Done."), meanwhile } = moves[asks++] ?? {};
      if (meanwhile === "crash") bot.crash();
      else if (meanwhile === "deploy") deploys += 1;
      else if (meanwhile) await bot.post(meanwhile);
      bot.host.agent = defineAgent({ name: "test", ...options() });
      return withOpaque(result, settings);
    };
    const { bot } = setUpRaw(respond, options());
    for (const message of said) await bot.send(message);
  });
  await fc.assert(property, { seed: 1, numRuns: 25, endOnFailure: true });
  expect([...reached].sort()).toEqual(["ask", "calls to a", "calls to b", "calls to c", "compact", "read"]);
});
