// One invocation of the tool function in a process of its own, with V8's default settings.
import { toolHandler } from "../../dist/functions/tool.js";
import agent from "./flood.js";

const call = { id: `call_${process.pid}`, tool: "flood", arguments: process.argv[2] };
const surroundings = { origin: { sender: { id: "http:" }, replyTo: null, hops: 0 }, windowTokens: 128_000, state: [] };
const body = JSON.stringify({
  format: 1,
  message: { kind: "call", session: `http:${process.pid}`, epoch: 1, call, surroundings },
});
const handler = toolHandler(agent, { env: process.env, warn: console.error });
await handler(
  { Records: [{ body, attributes: { ApproximateReceiveCount: "1" } }] },
  { getRemainingTimeInMillis: () => 660_000 },
);
