import type { Agent } from "../agent/define-agent.ts";
import type { PromptPosition, Tool } from "../drive/define-tool.ts";
import { trackedValues } from "../drive/values.ts";
import type { Journal } from "../ports.ts";
import { type Conversation, stateOf } from "../session/state.ts";
import { abridge } from "../text/cut.ts";
import { render } from "../text/render.ts";
import { estimateTokens } from "../text/tokens.ts";
import { choose } from "./models.ts";

export interface PromptSection {
  tool: Tool;
  position: PromptPosition;
  text: string;
}

/** Room for the words that say how much of a section is missing. */
const REMARK_TOKENS = 12;

/** What the tools add to the next request, in the order of the tools. It is never stored. */
export function sectionsOf(agent: Agent, state: Conversation, warn: Journal["warn"] = () => {}): PromptSection[] {
  const { budget } = choose(agent, state);
  const intermediate = { get: trackedValues("intermediate", state.turn?.scratch ?? []).values.get };
  const sections = agent.tools.flatMap((tool) =>
    tool.promptPosition.flatMap((position) => {
      try {
        const { get } = trackedValues("state", stateOf(state, tool.name), tool.state).values;
        const text = render(tool.formatPrompt?.({ position, state: { get }, intermediate }) || "");
        const cap = tool.promptTokensMax ?? budget.sectionTokens;
        return text.trim() === "" ? [] : [{ tool, position, text, tokens: Math.min(cap, estimateTokens(text)) }];
      } catch (error) {
        warn(`The ${position} section of ${tool.name} was left out:`, { quoted: abridge(render(error), 100) });
        return [];
      }
    }),
  );
  // When they are too large together, the small ones stay whole and the large ones share what is left.
  let free = budget.allSectionsTokens;
  for (const [index, section] of sections.toSorted((a, b) => a.tokens - b.tokens).entries()) {
    section.tokens = Math.min(section.tokens, Math.floor(free / (sections.length - index)));
    free -= section.tokens;
  }
  return sections.map(({ tool, position, text, tokens }) => ({
    tool,
    position,
    text: estimateTokens(text) <= tokens ? text : abridge(text, Math.max(0, tokens - REMARK_TOKENS)),
  }));
}
