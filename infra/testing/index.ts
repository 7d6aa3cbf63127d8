export { crashTest } from "./crash-test.ts";
export { type ReplayResult, replay } from "./replay.ts";
export { type ModelRequest, type ScriptedModel, scriptedModel } from "./scripted-model.ts";
export { type TestAgent, testAgent } from "./test-agent.ts";
