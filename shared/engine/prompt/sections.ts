import type { PromptPosition, Tool } from "../../agent/define-tool.ts";
import { trackedValues } from "../../agent/values.ts";
import type { Logger } from "../../base/ports.ts";
import { abridge } from "../../base/text/cut.ts";
import { render } from "../../base/text/render.ts";
import { estimateTokens } from "../../base/text/tokens.ts";
import type { TurnConfig } from "../config.ts";
import { type SessionState, stateOf } from "../state.ts";
import { choose } from "./models.ts";

export interface PromptSection {
  tool: Tool;
  position: PromptPosition;
  text: string;
  /** Why it could not be made or brought up to date, in words for the operator. */
  problem?: string;
  /** Its text says only that. */
  isMissing?: boolean;
}

/** Room for the words that say how much of a section is missing. */
const REMARK_TOKENS = 12;

/** What the tools add to the next request, in the order of the tools. It is never stored. */
export function sectionsOf(config: TurnConfig, state: SessionState, warn: Logger["warn"] = () => {}): PromptSection[] {
  const { budget } = choose(config, state);
  const intermediate = { get: trackedValues("intermediate", state.turn?.scratch ?? []).values.get };
  const sections = config.tools.flatMap((tool) =>
    tool.promptPosition.flatMap((position) => {
      let text = "";
      let problem = state.turn?.unprepared?.find((each) => each.tool === tool.name)?.reason;
      try {
        const { get } = trackedValues("state", stateOf(state, tool.name), tool.state).values;
        text = render(tool.formatPrompt?.({ position, state: { get }, intermediate }) || "");
      } catch (error) {
        problem = abridge(render(error), 100);
        warn(`The ${position} section of ${tool.name} was left out:`, { quoted: problem });
      }
      const isMissing = text.trim() === "";
      const tokens = Math.min(tool.promptTokensMax ?? budget.sectionTokens, estimateTokens(text));
      return isMissing && problem === undefined ? [] : [{ tool, position, text, tokens, problem, isMissing }];
    }),
  );
  // When they are too large together, the small ones stay whole and the large ones share what is left.
  let free = budget.allSectionsTokens;
  for (const [index, section] of sections.toSorted((a, b) => a.tokens - b.tokens).entries()) {
    section.tokens = Math.min(section.tokens, Math.floor(free / (sections.length - index)));
    free -= section.tokens;
  }
  return sections.map(({ text, tokens, ...section }) => {
    const shown = estimateTokens(text) <= tokens ? text : abridge(text, Math.max(0, tokens - REMARK_TOKENS));
    return { ...section, text: section.problem === undefined ? shown : withRemark(section, shown) };
  });
}

function withRemark({ tool, isMissing }: Omit<PromptSection, "text">, text: string): string {
  const advice = "If the answer depends on it, say that you cannot be sure.";
  return isMissing
    ? `[The section of ${tool.name} is missing here, because it could not be loaded. ${advice}]`
    : `[The current section of ${tool.name} is missing, because it could not be loaded. This one is older. ${advice}]\n${text}`;
}
