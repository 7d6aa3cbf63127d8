import { forDemo } from "../infra/local/demo/script.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import { count } from "../shared/base/text/cut.ts";
import type { OutputPage } from "../shared/inspect/output.ts";
import type { PromptView, Segment } from "../shared/inspect/prompt.ts";
import { readPrompt } from "../shared/inspect/prompt.ts";
import type { Storage } from "../shared/storage/items.ts";
import { showNumber } from "./table.ts";
import { oneLine, showDuration, showUsage } from "./trace-waterfall.ts";

export function showPrompt(view: PromptView): string {
  const { address, purpose, role, usage, estimatedTokens, windowTokens } = view;
  const share = Math.round((100 * estimatedTokens) / windowTokens);
  const head = [
    `${address}: ${purpose}, to the ${role}, at ${new Date(view.startMs).toISOString()}, for ${showDuration(view.durationMs)}`,
    `About ${count(estimatedTokens, "token")}, ${share}% of a window of ${showNumber(windowTokens)}.`,
    usage && `${view.isEstimate ? "Charged" : "Reported"}: ${showUsage(usage)}.`,
    view.failure && `It failed: ${oneLine(view.failure)}`,
    view.warning ?? "This is the very prompt that was sent.",
  ];
  const body = view.segments.map((segment) => block(labelOf(segment), segment.text));
  return [head.filter(Boolean).join("\n"), ...body].join("\n\n");
}

export function showOutput({ status, problem, chars, values, pieces, next }: OutputPage): string {
  return [
    `${status}: ${count(values, "value")}, ${count(chars, "character")}${problem ? `. ${oneLine(problem)}` : ""}`,
    ...pieces.map(({ kind, offset, summary, text }) => block([`${kind} at ${offset}`, summary], text)),
    ...(next === undefined ? [] : [`For the next page, add --from ${next}`]),
  ].join("\n\n");
}

function labelOf({
  role,
  source,
  tool,
  position,
  isPast,
  isCollapsed,
  callId,
  images,
  tokens,
}: Segment): (string | undefined)[] {
  return [
    role,
    [source, tool, position].filter(Boolean).join(" "),
    isPast && "an earlier turn",
    images && count(images.length, "image"),
    count(tokens, "token"),
    isCollapsed && `the rest: --output ${callId}`,
  ];
}

/** The text is indented, so that none of it can pass for a label. */
function block(label: (string | undefined)[], text: string): string {
  return `== ${oneLine(label.filter(Boolean).join(", "))}\n${text.replace(/^(?=.)/gm, "  ").trimEnd()}`;
}

/** The demo model is sent slightly different prompts. Only a request's digest tells whether it went there. */
export async function readSentPrompt(
  storage: Storage,
  { agent, stage }: { agent: Agent; stage?: string },
  session: string,
  address: string,
): Promise<PromptView> {
  const view = await readPrompt(storage, agent, session, address);
  if (view.isExact || stage !== undefined) return view;
  const asDemo = await readPrompt(storage, forDemo(agent), session, address);
  return asDemo.isExact ? asDemo : view;
}
