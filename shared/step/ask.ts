import { checkCall } from "../drive/check-call.ts";
import { readResultTool } from "../drive/read-result.ts";
import type { ModelReply } from "../model/model.ts";
import { askPrompt } from "../prompt/ask.ts";
import { promptTokens } from "../prompt/budget.ts";
import { planCompaction } from "../prompt/compaction.ts";
import { choose } from "../prompt/models.ts";
import { READ_RESULT } from "../prompt/read-result.ts";
import { sectionsOf } from "../prompt/sections.ts";
import { queueName, workerOf } from "../queue/calls.ts";
import type { CallRequest } from "../session/record.ts";
import { askApproval, type CheckedCall, needsApproval } from "./approval.ts";
import { openFiles } from "./attachments.ts";
import { start } from "./background.ts";
import { compact } from "./compact.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { joinWhatFits, readLongMessage } from "./long-message.ts";
import { NOTICES } from "./notices.ts";
import { forgetWindow, recover } from "./recover.ts";
import { request } from "./request.ts";
import { refuse, taint } from "./settle.ts";
import { answerTurn, endTurn } from "./turn.ts";

type Verdict = { call: CallRequest; problem: string } | (CheckedCall & { asks: boolean });

export const CALLS_MAX = 128;
const CUT_OFF = "[The model's answer was cut off here.]";

/** Asks the model for its next move, unless the conversation must first be made to fit. */
export async function ask(ctx: StepContext, draft: Draft): Promise<void> {
  const { agent } = ctx;
  if (draft.turn.steps >= agent.limits.stepsPerTurn)
    return endTurn(ctx, draft, NOTICES.stepLimit(agent.limits.stepsPerTurn));

  const sections = sectionsOf(agent, draft.state, ctx.ports.warn);
  const long = joinWhatFits(ctx, draft, sections);
  if (openFiles(ctx, draft)) return;
  if (long !== undefined) return readLongMessage(ctx, draft, long);
  const compaction = planCompaction(agent, draft.state, sections);
  if (compaction !== undefined) return compact(ctx, draft, compaction);

  if (sections.some(({ tool }) => tool.untrusted)) taint(draft);
  const [choice, prompt] = [choose(agent, draft.state), askPrompt(agent, draft.state, sections)];
  if (promptTokens(prompt) > choice.budget.promptTokens) {
    forgetWindow(draft, choice);
    return endTurn(ctx, draft, NOTICES.tooLarge(promptTokens(prompt), choice.windowTokens));
  }
  const reply = await request(ctx, draft, choice, prompt);
  if (reply.kind === "failure") return recover(ctx, draft, choice, prompt, reply);
  if (reply.calls.length > 0) return acceptCalls(ctx, draft, reply);

  draft.add({ kind: "answered", text: reply.text, calls: [], opaque: reply.opaque });
  // Commentary alone is no answer, so the model is asked again.
  if (reply.text === "") return;
  answerTurn(ctx, draft, reply.cut ? `${reply.text}\n\n${CUT_OFF}` : reply.text);
}

/** A call that cannot run gets its result in the same record, and never reaches the queue. */
async function acceptCalls(ctx: StepContext, draft: Draft, reply: ModelReply): Promise<void> {
  const { agent, ports } = ctx;
  const needsBuiltIn = reply.calls.some(({ tool }) => tool === READ_RESULT.name);
  const tools = needsBuiltIn
    ? [...agent.tools, readResultTool(ports, draft.ref, choose(agent, draft.state).windowTokens)]
    : agent.tools;
  const calls = reply.calls.map((call): CallRequest => {
    const { version, untrusted, personal } = tools.find((tool) => tool.name === call.tool) ?? {};
    return {
      ...call,
      id: `call_${ports.randomId()}`,
      version,
      untrusted: untrusted || undefined,
      personal: personal || undefined,
      queue: queueName(workerOf(ctx, call.tool)),
    };
  });
  draft.add({ kind: "answered", text: reply.text, calls, opaque: reply.opaque });

  const verdicts = calls.map(async (call, index): Promise<Verdict> => {
    if (index >= CALLS_MAX) return { call, problem: `Make at most ${CALLS_MAX} calls at once.` };
    const checked = { call, ...(await checkCall(ports.clock, tools, call)) };
    return "problem" in checked
      ? checked
      : { ...checked, asks: await needsApproval(ports.clock, checked, draft.state.isTainted) };
  });
  const toApprove: CheckedCall[] = [];
  for (const verdict of await Promise.all(verdicts)) {
    if ("problem" in verdict) refuse(draft, verdict.call.id, "error", verdict.problem);
    else if (verdict.asks) toApprove.push(verdict);
    else start(ctx, draft, verdict.call);
  }
  askApproval(ctx, draft, toApprove);
}
