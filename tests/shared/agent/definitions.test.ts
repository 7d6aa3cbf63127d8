import { expect, test } from "vitest";
import * as z from "zod";
import { http } from "../../../shared/channels/index.ts";
import { defineAgent, secret, toolReturn } from "../../../shared/index.ts";
import { gitDiff } from "../../../shared/tools/index.ts";
import { tool } from "../../support/agents.ts";

const run = () => "";
const agent = (options) => defineAgent({ name: "a", ...options });

test.each([
  [() => defineAgent(), /takes an object/],
  [() => defineAgent({}), /"name" is missing/],
  [() => agent({ name: "two words" }), /"name" is 'two words'.*"team-bot"/],
  [() => agent({ model: "a-model" }), /"model".*\{ id:/],
  [() => agent({ model: { baseURL: "x" } }), /no option "baseURL".*baseUrl/],
  [() => agent({ model: { baseUrl: "localhost:1" } }), /"baseUrl".*http/],
  [() => agent({ limits: { stepsPerTurn: 0 } }), /"stepsPerTurn" is 0.*1 or more/],
  [() => agent({ tools: [gitDiff] }), /"tools".*gitDiff\(\)/],
  [() => agent({ tools: [tool("t", run), tool("t", run)] }), /two tools are named "t"/],
  [() => agent({ tools: Array.from({ length: 129 }, (_, index) => tool(`t${index}`, run)) }), /129 tools/],
  [() => tool("read.logs", run), /Tool "read.logs": "name".*"read_logs"/],
  [() => tool("t", undefined), /Tool "t": "run" is missing/],
  [() => tool("t", run, { timeoutSeconds: 900 }), /Tool "t".*up to 840/],
  [() => tool("t", run, { input: z.string() }), /Tool "t".*z\.object/],
  [() => tool("t", run, { input: { day: z.string() } }), /Tool "t".*z\.object/],
  [() => tool("t", run, { input: z.object({ at: z.date() }) }), /Tool "t": "input" has no JSON Schema \(Date/],
  [() => agent({ tools: [tool("read_result", run)] }), /Tool "read_result".*built in/],
  [
    () => tool("t", run, { promptPosition: ["top"], formatPrompt: run }),
    /Tool "t": "promptPosition".*"before-history"/,
  ],
  [() => tool("t", run, { formatPrompt: run }), /Tool "t": "formatPrompt" has no position.*promptPosition: \[/],
  [() => tool("t", run, { promptPosition: ["system"] }), /Tool "t".*Add formatPrompt/],
  [
    () => tool("t", run, { promptPosition: ["system"], formatPrompt: async () => "" }),
    /Tool "t".*not async.*"prepare"/,
  ],
  [() => tool("t", run, { on: { ping: async () => {} } }), /Tool "t": "on".*not async/],
  [() => tool("t", run, { state: z.string() }), /Tool "t": "state".*z\.object/],
  [() => tool("t", run, { approval: true }), /Tool "t": "approval".*"always"/],
  [() => tool("t", run, { approvers: ["ana"] }), /Tool "t".*Add approval/],
  [() => agent({ tools: [tool("t", run, { approval: "always", approvers: ["ana"] })] }), /Tool "t".*"ana".*"people"/],
  [() => tool("t", run, { cache: { ttl: 5 } }), /Tool "t", cache.*ttlSeconds/],
  [() => agent({ people: { ana: { ids: ["4711"] } } }), /people.ana: "ids".*"http:ana"/],
  [() => agent({ people: { ana: { ids: [], timezone: "Berlin" } } }), /people.ana.*Europe\/Berlin/],
  [() => agent({ people: { ana: { ids: ["http:a"] }, bo: { ids: ["http:a"] } } }), /people.bo.*also ana's/],
  [() => toolReturn("", { category: "Map" }), /"result" or "map" or "progress"/],
  [() => gitDiff({ excludes: "*.lock" }), /gitDiff: "excludes".*\["\*\.lock"\]/],
])("bad definition %# is refused with its fix", (define, message) => {
  expect(define).toThrow(message);
});

test.each([
  () => http({ token: "hunter2-hunter2" }),
  () => secret("hunter2-hunter2"),
  () => tool("t", run, { secrets: { key: "hunter2-hunter2" } }),
])("a secret's value in place of its name is refused, and not repeated (%#)", (define) => {
  expect(define).toThrow(/^(?!.*hunter2).*secret\("/);
});

test.each([
  [
    "../../../shared/index.ts",
    ["atBuildTime", "defineAgent", "defineTool", "heartbeat", "runTool", "secret", "toolReturn", "trigger", "waitFor"],
  ],
  [
    "../../../shared/channels/index.ts",
    ["channel", "discord", "feishu", "github", "http", "slack", "telegram", "whatsapp"],
  ],
  [
    "../../../shared/tools/index.ts",
    [
      "agentTool",
      "gitDiff",
      "handoff",
      "knowledge",
      "mcp",
      "memory",
      "reminders",
      "runCode",
      "skills",
      "webFetch",
      "workspace",
    ],
  ],
  ["../../../infra/testing/index.ts", ["crashTest", "replay", "scriptedModel", "testAgent"]],
])("%s exports only what we have promised to keep", async (entry, names) => {
  expect(Object.keys(await import(entry)).sort()).toEqual(names);
});
