import { pointerTo } from "../agent/read-result.ts";
import { estimateTokens } from "../base/text/tokens.ts";
import type { AnsweredCall, PromptImage } from "../engine/model.ts";
import { IMAGE_TOKENS } from "../engine/prompt/budget.ts";
import { guidance, type Layout, type Placed, type Stretch } from "../engine/prompt/layout.ts";
import { reportText } from "../engine/prompt/messages.ts";
import type { ProviderMetadata } from "../engine/record.ts";
import type { Call } from "../engine/state.ts";
import type { Segment } from "./prompt-types.ts";

type Part = Omit<Segment, "message" | "role" | "tokens">;
type Group = [Segment["role"], Part[]];

/** A layout as a flat list, in the order in which a model reads it. */
export function segmentsOf({ tools, system, messages }: Layout): Segment[] {
  const groups: Group[] = [
    ...tools.map(
      (tool): Group => ["definition", [{ source: "tool-definition", tool: tool.name, text: JSON.stringify(tool) }]],
    ),
    ["system", system],
    ...messages.flatMap(groupsOf),
  ];
  return groups
    .map(([role, parts]): Group => [role, merged(parts.filter(({ text }) => text !== "" || role === "call"))])
    .filter(([, parts]) => parts.length > 0)
    .flatMap(([role, parts], message) =>
      parts.map((part) => ({
        message,
        role,
        ...part,
        tokens: estimateTokens(part.text) + (part.images?.length ?? 0) * IMAGE_TOKENS,
      })),
    );
}

function groupsOf(placed: Placed): Group[] {
  if ("stretches" in placed) return [["user", placed.stretches]];
  const { message, entry, isPast } = placed;
  const when = isPast ? { isPast } : {};
  const calls = entry.role === "user" ? [] : entry.calls;
  if (message.role === "user") {
    const said: Part[] =
      entry.role === "report"
        ? reportText(entry, placed.detail).map((stretch) => ({ ...stretch, ...aboutResult(calls, stretch) }))
        : [{ source: isPast ? "history" : "input", text: message.text }];
    const parts = said.map((part, index) =>
      index === said.length - 1 ? { ...part, ...typesOf(message.images) } : part,
    );
    return [[guidance(message.context ?? "")], parts].map((each) => [
      "user",
      each.map((part) => ({ ...part, ...when })),
    ]);
  }
  const reasoning = ({ opaque }: { opaque?: ProviderMetadata }): Group[] =>
    opaque === undefined || Object.keys(opaque.fields).length === 0
      ? []
      : [["reasoning", [{ source: "history", text: JSON.stringify(opaque.fields), ...when }]]];
  const asked = (call: AnsweredCall): Group[] => [
    ...reasoning(call),
    ["call", [{ source: "tool-call", tool: call.tool, callId: call.id, text: call.arguments, ...when }]],
  ];
  const answered = ({ tool, id, result, images }: AnsweredCall): Group => {
    const stretch: Stretch = { source: "tool-result", tool, callId: id, text: result };
    return ["tool", [{ ...stretch, ...aboutResult(calls, stretch), ...typesOf(images), ...when }]];
  };
  return [
    ...reasoning(message),
    ["assistant", [{ source: "history", text: message.text, ...when }]],
    ...message.calls.flatMap(asked),
    ...message.calls.map(answered),
  ];
}

function typesOf(images: PromptImage[] | undefined): Pick<Part, "images"> {
  return images === undefined ? {} : { images: images.map(({ mediaType }) => mediaType) };
}

/** The result of a call that was read in batches is the model's own notes. */
function aboutResult(calls: readonly Call[], { callId, text }: Stretch): Partial<Part> {
  const call = calls.find(({ id }) => id === callId);
  if (call?.state !== "settled") return {};
  return {
    ...(call.result.chunks !== undefined && { source: "notes" }),
    ...(text.startsWith(pointerTo(call.id)) && { isCollapsed: true }),
  };
}

/** Our own wording is written in pieces that mean nothing apart. */
function merged(parts: readonly Part[]): Part[] {
  const all: Part[] = [];
  for (const part of parts) {
    const last = all.at(-1);
    if (last?.source === "guidance" && part.source === "guidance") last.text += part.text;
    else all.push({ ...part });
  }
  return all;
}
