import { SUBAGENT } from "../../shared/base/hidden.ts";
import { defineAgent, secret, trigger } from "../../shared/index.ts";
import { loadTriggers } from "../../shared/runtime/schedules/fire.ts";
import { loadWaits } from "../../shared/runtime/waits/load.ts";
import { agentTool, handoff } from "../../shared/tools/index.ts";

// An agent whose work outlasts a chat: it has a trigger, sub-agents two deep, and a desk for approvals and takeovers.

/** The last is also a customer's own conversation. */
export const DESKS = ["chat:desk", "chat:desk", "http:desk", "chat:b"];
export const OUTLASTING = ["waits", "waitsLater", "refund", "helper", "inner", "handoff"];

const HELPERS_TOOLS = ["effect", "guarded", "later", "waits", "refund", "gives", "script"];
const [HELPER, INNER] = ["helper", "inner"].map((name) =>
  agentTool(defineAgent({ name, limits: { stepsPerTurn: 2 } }), { description: name }),
);
const HANDOFFS = new Map(
  DESKS.map((to) => [to, [20, 1200].map((timeoutSeconds) => handoff({ to, timeoutSeconds, description: "handoff" }))]),
);
const ALARM = trigger({ name: "alarm", secret: secret("KEY"), to: ({ to }) => to, prompt: ({ text }) => text });

// A module that loaded during a run would take real time.
await Promise.all([loadWaits(), loadTriggers()]);

export function outlasting(agent, { outlasts: { desk, isPatient, losesInner } }, version) {
  const tools = agent.tools.map((tool) => (tool.name === "refund" ? { ...tool, approvalTo: desk } : tool));
  const theirs = tools.filter(({ name }) => HELPERS_TOOLS.includes(name));
  const having = (tool, more) => ({
    ...tool,
    [SUBAGENT]: { ...tool[SUBAGENT], instructions: agent.instructions, tools: [...theirs, ...more] },
  });
  const helper = having(HELPER, losesInner && version > 1 ? [] : [having(INNER, [])]);
  return { ...agent, triggers: [ALARM], tools: [...tools, helper, HANDOFFS.get(desk)[Number(isPatient)]] };
}
