import type { Courier } from "../../shared/agent/courier.ts";
import { type Agent, toolsOf } from "../../shared/agent/define-agent.ts";
import type { Tool } from "../../shared/agent/define-tool.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { missingSecret } from "../../shared/agent/secret.ts";
import { familyOf } from "../../shared/agent/subagents.ts";
import { HANDOFF, SUBAGENT } from "../../shared/base/hidden.ts";
import { abridge } from "../../shared/base/text/cut.ts";
import { fits } from "./checks.ts";
import type { Stub } from "./format.ts";
import type { Case } from "./suite.ts";

/** Where approvals and handoffs go that the agent would send to a chat. */
export const APPROVERS = "http:eval-approvers";
const STAFF = "http:eval-staff";

/** Every chat takes what it is sent, and nothing leaves the process. */
export function silentCouriers({ channels }: Agent): Record<string, Courier> {
  const send = async () => ({ kind: "sent" }) as const;
  return Object.fromEntries(
    channels.flatMap(({ name }) => (name === "http" ? [] : [[name, { send, sendFile: send }]])),
  );
}

/** Why the tool's own code must not run in this case, if it must not. */
export function obstacleTo(tool: Tool, { real }: Case): string | undefined {
  if (real.includes(tool.name)) return undefined;
  if (!tool.idempotent) return "is not idempotent";
  // Running twice may be harmless and still change real data.
  return Object.keys(tool.secrets).length > 0 ? "uses a secret" : undefined;
}

/** Those of the hooks, and of the tools that the case lets run. It throws if one is not set. */
export function secretsFor(agent: Agent, { real }: Case, env: Environment): Record<string, string> {
  const owners = [
    ...toolsOf(agent).filter(({ name }) => real.includes(name)),
    ...familyOf(agent).map(({ hooks }) => hooks),
  ];
  const names = new Set(
    owners.flatMap(({ secrets = {} }) => Object.values(secrets).map(({ secretName }) => secretName)),
  );
  const missing = [...names].filter((name) => !env[name]?.trim());
  if (missing.length > 0) throw missingSecret(missing);
  return Object.fromEntries([...names].map((name) => [name, env[name]?.trim() ?? ""]));
}

/**
 * The agent for one run. Its tools are replaced in the agent itself, and in each sub-agent, so it makes no difference
 * who calls one: the model, a script, or a session that a tool has woken. `onBlocked` hears of a call that got no answer.
 */
export function withStandIns(
  root: Agent,
  given: Case,
  signal: AbortSignal,
  onBlocked: (problem: string) => void,
): Agent {
  const used = new Set<Stub>();
  const block = (problem: string): never => {
    onBlocked(problem);
    throw new Error("The tool is not available.");
  };
  const answer = (name: string, stubs: readonly Stub[], input: unknown): unknown => {
    const json = JSON.stringify(input);
    const fitting = stubs.filter((stub) => fits(stub.input ?? {}, JSON.parse(json)));
    const stub = fitting.find((each) => !used.has(each)) ?? fitting.at(-1);
    if (stub === undefined) return block(`No stub of ${name} fits ${abridge(json, 60)}. Add one.`);
    used.add(stub);
    if (stub.error !== undefined) throw new Error(stub.error);
    return structuredClone(stub.result);
  };

  const standIn = (tool: Tool): Tool => {
    const { name, [SUBAGENT]: child, [HANDOFF]: handoff } = tool;
    const [obstacle, stubs] = [obstacleTo(tool, given), Object.hasOwn(given.stubs, name) && given.stubs[name]];
    return {
      ...tool,
      ...(obstacle && { secrets: {}, prepare: undefined, prepareRequired: undefined }),
      ...(child && { [SUBAGENT]: replace(child) }),
      ...(handoff && { [HANDOFF]: { ...handoff, to: STAFF } }),
      runOn: undefined,
      approvers: undefined,
      approvalTo: tool.approvalTo && APPROVERS,
      run(input, ctx) {
        signal.throwIfAborted();
        if (stubs) return answer(name, stubs, input);
        if (obstacle)
          return block(`${name} was called, and did not run, since it ${obstacle}. Add it to "stubs" or "real".`);
        return tool.run(input, ctx);
      },
    };
  };
  const replace = (agent: Agent): Agent => ({ ...agent, tools: agent.tools.map(standIn) });
  const channels = root.channels.map((channel) => ({ ...channel, secrets: { receiver: {}, courier: {} } }));
  return { ...replace(root), channels, heartbeats: [], triggers: [], retentionDays: undefined };
}
