export { atBuildTime } from "./agent/build-time.ts";
export { type Agent, defineAgent } from "./agent/define-agent.ts";
export { type Secret, secret } from "./agent/secret.ts";
export type { MergedContext, ToolContext } from "./drive/context.ts";
export { type DefinedTool as Tool, defineTool } from "./drive/define-tool.ts";
export { runTool } from "./drive/run-tool.ts";
export { type ToolReturn, toolReturn } from "./drive/tool-return.ts";

export { type Heartbeat, heartbeat } from "./schedules/heartbeat.ts";
