import { structuredPatch } from "diff";
import type { Agent } from "../../agent/define-agent.ts";
import { READ_RESULT } from "../../agent/read-result.ts";
import { type TurnConfig, turnConfig } from "../../engine/config.ts";
import { askLayout } from "../../engine/prompt/ask.ts";
import { planCompaction } from "../../engine/prompt/compaction.ts";
import { type Layout, promptDigest, toPrompt } from "../../engine/prompt/layout.ts";
import { sectionsOf } from "../../engine/prompt/sections.ts";
import type { Configured } from "../../engine/record.ts";
import type { SessionState } from "../../engine/state.ts";
import type { RequestEvent } from "../records.ts";
import type { Difference } from "./differences.ts";

/** A past request, the state that today's code would build it from, and what the agent's functions gave then. */
export interface PastRequest {
  event: RequestEvent;
  state: SessionState;
  recorded: Configured | undefined;
}

/** The lines of a prompt that come from the agent's code, and not from the conversation. */
export type Frame = string[];

/** The frames of earlier prompts, by their digests. */
export type Frames = ReadonlyMap<string, Frame>;

const NOT_STORED =
  "The prompt has changed. The log keeps only its digest, so name the agent's earlier file with --against for a diff.";
/** Finding a smallest diff takes quadratic time. */
const EDITS_MAX = 2000;
/** A search for a new tool builds the prompt once for each that there is. */
const SEARCHES_MAX = 2;

export function layoutOf(config: TurnConfig, { event, state }: PastRequest): Layout | undefined {
  const sections = sectionsOf(config, state);
  return event.purpose === "ask" ? askLayout(config, state, sections) : planCompaction(config, state, sections)?.layout;
}

/** Empty where no request would be made. */
export function digestOf(layout: Layout | undefined): string {
  return layout === undefined ? "" : promptDigest(toPrompt(layout));
}

export function frameOf({ system, tools, messages }: Layout): Frame {
  const sections = messages
    .flatMap((placed) => ("stretches" in placed ? placed.stretches : []))
    .filter(({ source }) => source === "section");
  return [
    ...[...system, ...sections].map(({ source, tool, text }) => `[${tool ? `section of ${tool}` : source}]\n${text}`),
    ...tools
      .filter(({ name }) => name !== READ_RESULT.name)
      .map(({ name, description, parameters }) => `[tool ${name}]\n${description}\n${JSON.stringify(parameters)}`),
  ].flatMap((text) => text.trimEnd().split("\n"));
}

/** The layout that this config gives, if it is the one that was sent. Our own wording may be that of an earlier release. */
export function sentLayout(config: TurnConfig, past: PastRequest, layout = layoutOf(config, past)): Layout | undefined {
  const { digest } = past.event.request;
  if (digestOf(layout) === digest) return layout;
  // The first release said nothing of a message's sender and time.
  const unsigned = layoutOf({ ...config, contextOf: () => undefined }, past);
  return digestOf(unsigned) === digest ? unsigned : undefined;
}

/** Compares one session's prompts with today's. It shows no earlier text that it is not sure of. */
export class PromptComparison {
  readonly #agent: Agent;
  readonly #frames: Frames | undefined;
  #newTool: string | undefined;
  #searchesLeft = SEARCHES_MAX;

  constructor(agent: Agent, frames?: Frames) {
    [this.#agent, this.#frames] = [agent, frames];
  }

  /** Undefined if today's code builds the very prompt that was sent. */
  changeIn(past: PastRequest): Pick<Difference, "text" | "diff"> | undefined {
    const [config, { purpose, request }] = [turnConfig(this.#agent, past.state), past.event];
    const layout = layoutOf(config, past);
    if (request.digest === "" || sentLayout(config, past, layout) !== undefined) return undefined;
    if (layout === undefined) return { text: "The history was compacted here, and would not be now." };
    // A summary's prompt has none of the agent's tools, and the request after it shows what has changed.
    if (purpose === "compact") return undefined;

    const { instructions = config.instructions, allowedTools } = past.recorded ?? {};
    const tools = config.allTools.filter(({ name, when }) => !when || (allowedTools?.includes(name) ?? true));
    const before = this.#frames?.get(request.digest) ?? this.#guess({ ...config, instructions, tools }, past);
    if (before !== undefined) {
      const diff = diffOf(before, frameOf(layout));
      const text = "The history is shown in another way, as after a change to the window, to people or to wakeloop.";
      return diff === undefined ? { text } : { text: "The prompt has changed.", diff };
    }
    const diff = diffOf(instructions.split("\n"), config.instructions.split("\n"));
    return diff === undefined
      ? { text: NOT_STORED }
      : { text: "The instructions have changed, and so has more of the prompt, of which the log has no text.", diff };
  }

  /** The digest can confirm a guess: that only what the log does keep has changed, or that one tool is new besides. */
  #guess(config: TurnConfig, past: PastRequest): Frame | undefined {
    const without = (gone: string | undefined): Layout | undefined =>
      sentLayout({ ...config, tools: config.tools.filter(({ name }) => name !== gone) }, past);
    let layout = without(this.#newTool) ?? (this.#newTool === undefined ? undefined : without(undefined));
    if (layout === undefined && this.#searchesLeft-- > 0) {
      this.#newTool = config.tools.find(({ name, deferred }) => !deferred && without(name))?.name;
      layout = without(this.#newTool);
    }
    return layout && frameOf(layout);
  }
}

function diffOf(before: Frame, after: Frame): string | undefined {
  const [old, fresh] = [`${before.join("\n")}\n`, `${after.join("\n")}\n`];
  if (old === fresh) return undefined;
  const patch = structuredPatch("", "", old, fresh, "", "", { context: 1, maxEditLength: EDITS_MAX });
  const whole = [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];
  return (patch?.hunks.map(({ lines }) => lines) ?? [whole]).map((lines) => lines.join("\n")).join("\n@@\n");
}
