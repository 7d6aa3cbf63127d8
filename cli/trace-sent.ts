import { forDemo } from "../infra/local/demo/script.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import { type PromptView, readPrompt } from "../shared/inspect/prompt.ts";
import type { Storage } from "../shared/storage/items.ts";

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
