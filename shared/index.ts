export { type Agent, defineAgent } from "./agent/define-agent.ts";
export { type Secret, secret } from "./agent/secret.ts";
export { defineTool, type Tool, type ToolContext } from "./drive/define-tool.ts";
export { runTool } from "./drive/run-tool.ts";
export { type ToolReturn, toolReturn } from "./drive/tool-return.ts";
