import type { Agent } from "../../shared/agent/define-agent.ts";
import { portsFor } from "../../shared/agent/manifest.ts";
import type { ModelConfig } from "../../shared/agent/model-options.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { identityOf, QUALIFIED_ID } from "../../shared/agent/people.ts";
import { messageOf } from "../../shared/base/errors.ts";
import { submit } from "../../shared/runtime/http/request.ts";
import { MemoryBlobs } from "../../shared/storage/memory.ts";
import { MemoryHost } from "../memory/host.ts";
import { RealModels } from "../testing/real-models.ts";
import { type Budget, OverBudget } from "./budget.ts";
import { failedChecks } from "./checks.ts";
import { judge } from "./judge.ts";
import { Meter, type Spend, totalOf } from "./meter.ts";
import { APPROVERS, secretsFor, silentCouriers, withStandIns } from "./stand-ins.ts";
import type { Case } from "./suite.ts";
import { readTranscript, type Transcript } from "./transcript.ts";

export interface Run extends Spend {
  /** An `error` is the provider's or the judge's, and a run is `skipped` at the cap or a stop. Neither is scored. */
  status: "passed" | "failed" | "error" | "skipped";
  problems: string[];
  ms: number;
  replies: string[];
  calls: { tool: string; input: unknown }[];
}

export interface Setting {
  agent: Agent;
  judge: ModelConfig;
  env: Environment;
  budget: Budget;
  signal: AbortSignal;
}

const SESSION = "http:eval";
const APPROVER = "http:eval-approver";

/** It throws where the judge's settings or key are missing. */
export function judgeModels({ agent, judge, env }: Pick<Setting, "agent" | "judge" | "env">): [Agent, RealModels] {
  const others = { fallbackModel: undefined, readingModel: undefined, transcriptionModel: undefined };
  const alone = { ...agent, ...others, model: judge, tools: [] };
  return [alone, new RealModels(alone, env, false, () => new MemoryBlobs())];
}

/** Runs a case once, on a host of its own. It does not throw. */
export async function runCase(given: Case, setting: Setting): Promise<Run> {
  const { budget, signal } = setting;
  const [startMs, meter, problems] = [performance.now(), new Meter(budget, signal), [] as string[]];
  let transcript: Transcript | undefined;
  const end = (status: Run["status"], said: string[] = []): Run => ({
    status,
    problems: [...new Set(said)],
    ...totalOf(meter.spends),
    ms: Math.round(performance.now() - startMs),
    replies: transcript?.chat.flatMap(({ role, text }) => (role === "assistant" ? text : [])) ?? [],
    calls: transcript?.calls.map(({ tool, input }) => ({ tool, input })) ?? [],
  });
  if (signal.aborted || budget.isExhausted) return end("skipped");
  try {
    transcript = await converse(given, setting, meter, (problem) => problems.push(problem));
    problems.push(...failedChecks(given.expect, transcript));
    for (const rubric of given.expect.rubric ?? []) {
      if (problems.length > 0) break;
      const { pass, reason } = await judge(meter.model(...judgeModels(setting)), rubric, transcript, signal);
      if (!pass) problems.push(`The judge found ${JSON.stringify(rubric)} not met: ${reason}`);
    }
    return end(problems.length > 0 ? "failed" : "passed", problems);
  } catch (error) {
    return signal.aborted || error instanceof OverBudget ? end("skipped") : end("error", [messageOf(error)]);
  }
}

async function converse(
  given: Case,
  setting: Setting,
  meter: Meter,
  onBlocked: (problem: string) => void,
): Promise<Transcript> {
  const { env, signal } = setting;
  const { people, sender } = cast(setting.agent, given.person);
  const agent = { ...withStandIns(setting.agent, given, signal, onBlocked), people };
  const real: RealModels = new RealModels(agent, env, true, () => host.cloud.blobs);
  const embedder = meter.embedder(real.embedder);
  const host = new MemoryHost({ ...agent, embedder }, meter.model(agent, real), secretsFor(setting.agent, given, env));
  host.couriers = silentCouriers(agent);
  host.transcribe = meter.transcriber(real.transcribe);
  host.needsRealTime = () => !signal.aborted && real.needsRealTime();
  const ports = portsFor(agent, host.cloud.ports());
  const halt = (): void => {
    host.crash();
    real.hangUp();
  };

  const send = async (session: string, from: typeof sender, message: Case["messages"][number]): Promise<Transcript> => {
    await submit(ports, { agent: agent.name, session }, { ...message, images: [] }, { sender: from });
    await host.run();
    signal.throwIfAborted();
    if (meter.isOverBudget) throw new OverBudget();
    if (meter.outage !== undefined) throw new Error(`The provider failed: ${meter.outage}`);
    return readTranscript(ports, agent, SESSION);
  };

  signal.addEventListener("abort", halt);
  try {
    let transcript: Transcript = { chat: [], calls: [], requests: [] };
    const answered = new Set<string>();
    const nextRequest = () => given.approvals && transcript.requests.find(({ code }) => !answered.has(code));
    for (const message of given.messages) {
      transcript = await send(SESSION, sender, message);
      for (let request = nextRequest(); request; request = nextRequest()) {
        const { session, code } = request;
        answered.add(code);
        const from = session === APPROVERS ? { id: APPROVER } : sender;
        transcript = await send(session, from, { text: `/${given.approvals} #${code}`, files: [] });
      }
    }
    return transcript;
  } finally {
    signal.removeEventListener("abort", halt);
    halt();
  }
}

/** Who writes. What the case says of them counts for more than what the agent's `people` does. */
function cast({ people }: Agent, { id = "person", claims, ...facts }: Case["person"]) {
  const isNamed = Object.hasOwn(people, id) || QUALIFIED_ID.test(id);
  const { id: name, ids } = identityOf(people, isNamed ? id : `http:${id}`);
  const sender: { id: string; claims?: string } = {
    id: ids[0] ?? `http:${id}`,
    claims: claims && JSON.stringify(claims),
  };
  const listed = Object.hasOwn(people, name) ? people[name] : undefined;
  if (listed === undefined && Object.keys(facts).length === 0) return { people, sender };
  const person = { ...listed, ...facts, ids: [sender.id, ...ids.slice(1)], claims: { ...listed?.claims, ...claims } };
  return { people: { ...people, [listed ? name : id.replaceAll(":", "-")]: person }, sender };
}
