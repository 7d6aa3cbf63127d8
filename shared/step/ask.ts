import { checkCall } from "../drive/check-call.ts";
import { readResultTool } from "../drive/read-result.ts";
import type { ModelReply, Prompt } from "../model/model.ts";
import { askPrompt } from "../prompt/ask.ts";
import { budgetOf, promptTokens } from "../prompt/budget.ts";
import { READ_RESULT } from "../prompt/read-result.ts";
import { type PromptSection, sectionsOf } from "../prompt/sections.ts";
import { WORK_QUEUE } from "../queue/messages.ts";
import { apply } from "../session/fold.ts";
import type { Message } from "../session/input.ts";
import type { CallRequest } from "../session/record.ts";
import { askApproval, type CheckedCall, needsApproval } from "./approval.ts";
import { start } from "./background.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { fail, request } from "./request.ts";
import { refuse, taint } from "./settle.ts";
import { endTurn, join, joinable, say } from "./turn.ts";

const CALLS_MAX = 128;
const CUT_OFF = "[The model's answer was cut off here.]";

/** Asks the model for its next move: an answer, which ends the turn, or calls. */
export async function ask(ctx: StepContext, draft: Draft): Promise<void> {
  const { agent } = ctx;
  const { stepsPerTurn, tokensPerTurn } = agent.limits;
  if (draft.turn.steps >= stepsPerTurn) return endTurn(ctx, draft, NOTICES.stepLimit(stepsPerTurn));
  if (draft.turn.tokens >= tokensPerTurn) return endTurn(ctx, draft, NOTICES.tokenLimit(tokensPerTurn));

  const sections = sectionsOf(agent, draft.state, ctx.ports.warn);
  if (sections.some(({ tool }) => tool.untrusted)) taint(draft);
  const prompt = joinWhatFits(ctx, draft, sections);
  if (!fits(ctx, prompt)) return endTurn(ctx, draft, NOTICES.tooLarge(promptTokens(prompt), agent.model.contextTokens));

  const reply = await request(ctx, draft, prompt);
  if (reply.kind === "failure") return fail(ctx, draft, reply);
  if (reply.calls.length > 0) return acceptCalls(ctx, draft, reply);

  draft.add({ kind: "answered", text: reply.text, calls: [], opaque: reply.opaque });
  say(ctx, draft, draft.turn.origin.replyTo, { text: reply.cut ? `${reply.text}\n\n${CUT_OFF}` : reply.text });
  draft.add({ kind: "turn-ended" });
}

/** A burst of messages becomes one request. Those that do not fit in it keep waiting, for the next turn. */
function joinWhatFits(ctx: StepContext, draft: Draft, sections: readonly PromptSection[]): Prompt {
  for (let messages: readonly Message[] = joinable(draft); ; messages = messages.slice(0, messages.length >> 1)) {
    const prompt = askPrompt(
      ctx.agent,
      apply(draft.state, { kind: "joined", messageIds: messages.map(({ id }) => id) }),
      sections,
    );
    if (messages.length > 0 && !fits(ctx, prompt)) continue;
    join(draft, messages);
    return prompt;
  }
}

function fits({ agent }: StepContext, prompt: Prompt): boolean {
  return promptTokens(prompt) <= budgetOf(agent).promptTokens;
}

/** A call that cannot run gets its result in the same record, and never reaches the queue. */
async function acceptCalls(ctx: StepContext, draft: Draft, reply: ModelReply): Promise<void> {
  const { agent, ports } = ctx;
  const needsBuiltIn = reply.calls.some(({ tool }) => tool === READ_RESULT.name);
  const tools = needsBuiltIn ? [...agent.tools, readResultTool(agent, ports, draft.ref)] : agent.tools;
  const calls = reply.calls.map((call): CallRequest => {
    const { version, untrusted } = tools.find((tool) => tool.name === call.tool) ?? {};
    return { ...call, id: `call_${ports.randomId()}`, version, untrusted: untrusted || undefined, queue: WORK_QUEUE };
  });
  draft.add({ kind: "answered", text: reply.text, calls, opaque: reply.opaque });

  const toApprove: CheckedCall[] = [];
  for (const [index, call] of calls.entries()) {
    const checked =
      index < CALLS_MAX ? await checkCall(tools, call) : { problem: `Make at most ${CALLS_MAX} calls at once.` };
    if ("problem" in checked) refuse(draft, call.id, "error", checked.problem);
    else if (await needsApproval({ call, ...checked }, draft.state.isTainted)) toApprove.push({ call, ...checked });
    else start(ctx, draft, call);
  }
  askApproval(ctx, draft, toApprove);
}
