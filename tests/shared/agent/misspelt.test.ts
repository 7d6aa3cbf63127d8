import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "../../../infra/testing/index.ts";
import { http, slack } from "../../../shared/channels/index.ts";
import { defineAgent, defineTool, heartbeat, toolReturn } from "../../../shared/index.ts";
import { gitDiff, mcp, memory, webFetch, workspace } from "../../../shared/tools/index.ts";
import { wakeloop } from "../../support/processes.ts";

const agent = (options) => defineAgent({ name: "a", ...options });
const errorOf = async (make, option) => {
  try {
    await make({ [option]: 1 });
  } catch (error) {
    return error.message;
  }
};

test.each([
  ["instruction", "instructions", agent],
  ["nmae", "name", agent],
  ["tool", "tools", agent],
  ["baseURL", "baseUrl", (model) => agent({ model })],
  ["api_key", "apiKey", (model) => agent({ model })],
  ["tokenPerDay", "tokensPerDay", (limits) => agent({ limits })],
  ["timeZone", "timezone", (ana) => agent({ people: { ana } })],
  ["timeout", "timeoutSeconds", defineTool],
  ["idempotant", "idempotent", defineTool],
  ["sumary", "summary", (options) => toolReturn("", options)],
  ["evry", "every", heartbeat],
  ["tokn", "token", http],
  ["singingSecret", "signingSecret", slack],
  ["exclude", "excludes", gitDiff],
  ["comand", "command", mcp],
  ["URL", "url", mcp],
  ["secret", "secrets", (options) => testAgent(agent(), options)],
  ["sesion", "session", (options) => testAgent(agent(), { model: scriptedModel([]) }).send("Hello", options)],
  ["note", "notes", (options) => scriptedModel([], options)],
])("%s is taken for %s", async (wrong, right, make) => {
  expect(await errorOf(make, wrong)).toContain(`there is no option "${wrong}". Did you mean "${right}"?`);
});

test.each([agent, memory, webFetch, workspace])("a name that is near to none gets the list alone", async (make) => {
  expect(await errorOf(make, "banana")).toMatch(/there is no option "banana"\. The options are \w+/);
});

test.each([
  [["inti"], "init"],
  [["dev", "--prot", "1"], "--port"],
  [["run", "Hello", "--sesion", "a"], "--session"],
])("wakeloop %j suggests %s", async (args, right) => {
  expect(await wakeloop(args)).toMatchObject({ code: 1, stderr: expect.stringContaining(`Did you mean ${right}?`) });
});
