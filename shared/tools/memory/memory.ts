import * as z from "zod";
import { BUILT_IN_GUARD } from "../../base/hidden.ts";
import * as is from "../../base/options.ts";
import { defineTool, type MergedContext, type Tool, type ToolContext } from "../../index.ts";
import { TEXT_CHARS_MAX } from "./format.ts";
import { Memories } from "./memories.ts";
import type { PageCache } from "./pages.ts";
import type { Indexed } from "./search.ts";

export interface MemoryOptions {
  /** Lets memory be used where others can read the answer. Defaults to false. */
  inGroups?: boolean;
  /**
   * When `remember` and `forget` ask first. Defaults to "after-untrusted", so that a web page cannot plant a memory.
   * The person's own words are then still remembered unasked.
   */
  approval?: "after-untrusted" | "always" | "never";
  runOn?: string;
}

interface Section {
  lines: { id: string; line: string }[];
  isByKeywords: boolean;
}

const RESULT_MEMORIES_MAX = 10;
const SECTION_MEMORIES_MAX = 5;
const PATIENCE_MS = 10_000;
/** `prepare` has 5 s, for the table and two rounds of requests to the provider. */
const PREPARE_PATIENCE_MS = 2000;

// Scratch values end with the turn, so no failure can leave one person's section for the next. State would stay.
const SECTION_KEY = "memory/section";
const forgottenKey = (id: string): string => `memory/forgotten/${id}`;

/** `remember`, `recall` and `forget`: what the agent knows of each person, in every session and on every platform. */
export function memory(options: MemoryOptions = {}): Tool[] {
  is.checkOptions("memory", options, {
    inGroups: is.optional(is.aBoolean),
    approval: is.optional(is.oneOf("after-untrusted", "always", "never")),
    runOn: is.optional(is.aString),
  });
  const { approval = "after-untrusted", runOn } = options;
  const common = { runOn, idempotent: true, mergeContext: true, personal: true } as const;
  const changing = { ...common, approval: approval === "never" ? undefined : approval };
  const cache: PageCache = new Map();
  const isOff = ({ intermediate }: MergedContext): boolean => intermediate.isGroup && !options.inGroups;
  const open = (
    ctx: Pick<ToolContext, "store" | "embed" | "signal"> & MergedContext,
    patienceMs = PATIENCE_MS,
  ): Memories => {
    if (isOff(ctx)) throw new Error("Memory is off in group chats. Ask the person to write to you directly.");
    return new Memories(ctx, cache, patienceMs);
  };

  return [
    defineTool({
      ...changing,
      ...(approval === "after-untrusted" && { guard: ["text"], [BUILT_IN_GUARD]: "text" }),
      name: "remember",
      description:
        "Keep one lasting fact about the person, or one wish of theirs, for later conversations. " +
        "If it replaces an older memory, forget that one.",
      input: z.object({
        text: z.string().describe(`A sentence or two that make sense alone, of up to ${TEXT_CHARS_MAX} characters.`),
      }),
      async run({ text }, ctx) {
        const { id, problem } = await open(ctx).remember(tidy(text));
        ctx.intermediate.delete(forgottenKey(id));
        return `Remembered as ${id}.${problem ? ` For now it is found by keywords alone, because ${problem}` : ""}`;
      },
    }),
    defineTool({
      ...common,
      name: "recall",
      description: "Search what you have remembered about the person. Each memory comes with its id and date.",
      input: z.object({ query: z.string().describe('A question or some keywords, or "" for the newest memories.') }),
      async run({ query }, ctx) {
        const { shown, total, remark, renew } = await open(ctx).recall(query);
        await renew?.().catch(leaveForLater);
        const lines = shown(RESULT_MEMORIES_MAX).map(lineOf);
        const heading =
          total === 0
            ? "Nothing is remembered about the person."
            : `Found ${lines.length} of ${total}.${orderOf(lines)}`;
        return [heading, ...lines, remark ?? []].flat().join("\n");
      },
      async prepare(ctx) {
        const said = ctx.intermediate.messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join("\n");
        if (isOff(ctx) || said.trim() === "") return;
        const startMs = performance.now();
        const { shown, remark, renew } = await open(ctx, PREPARE_PATIENCE_MS).recall(said);
        const lines = shown(SECTION_MEMORIES_MAX).map((each) => ({ id: each.id, line: lineOf(each) }));
        if (lines.length > 0)
          ctx.intermediate.set(SECTION_KEY, { lines, isByKeywords: remark !== undefined } satisfies Section);
        if (performance.now() - startMs < PREPARE_PATIENCE_MS) await renew?.().catch(leaveForLater);
      },
      promptPosition: ["before-input"],
      formatPrompt({ intermediate }) {
        const section = intermediate.get(SECTION_KEY) as Section | undefined;
        const lines = section?.lines.flatMap(({ id, line }) => (intermediate.get(forgottenKey(id)) ? [] : line)) ?? [];
        if (lines.length === 0) return undefined;
        const how = section?.isByKeywords ? " Some or all were searched by keywords alone." : "";
        return [
          `Your earlier notes on this person, which may bear on the next message. Recall finds more.${orderOf(lines)}${how}`,
          ...lines,
        ].join("\n");
      },
    }),
    defineTool({
      ...changing,
      name: "forget",
      description: "Delete one memory of the person for good.",
      input: z.object({ id: z.string().trim().max(64).describe("As recall gives it.") }),
      async run({ id }, ctx) {
        const wasThere = await open(ctx).forget(id);
        ctx.intermediate.set(forgottenKey(id.toWellFormed()), true);
        return wasThere ? "Forgotten." : "The person has no such memory now. Use recall to see the ids.";
      },
    }),
  ];
}

function tidy(given: string): string {
  const text = given
    .toWellFormed()
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  if (text === "") throw new Error("The text is empty. Say what to remember.");
  if (text.length <= TEXT_CHARS_MAX) return text;
  throw new Error(
    `This was not kept: it has ${text.length} characters, and the limit is ${TEXT_CHARS_MAX}. Split it into separate facts.`,
  );
}

/** Two of one day bear the same date, so only their order tells. */
function orderOf(lines: string[]): string {
  return lines.length > 1 ? " They are listed newest first. Where two disagree, the newer one holds." : "";
}

function lineOf({ id, atMs, text }: Indexed): string {
  return `${id} (${new Date(atMs).toISOString().slice(0, 10)}): ${JSON.stringify(text)}`;
}

/** A failure to renew vectors must not cost the answer, and the next recall tries again. */
function leaveForLater(): void {}
