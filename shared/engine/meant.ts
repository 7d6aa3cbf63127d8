import { callsWrittenIn } from "./markup/written-call.ts";
import { failure, type ModelCall, type ModelFailure, type ModelReply, type Prompt } from "./model.ts";
import { withoutMarkup } from "./visible.ts";

/** Each is looked for in the whole prompt. */
const WRITTEN_CALLS_MAX = 128;

/** What a reply says to people, and the calls that may be run. It fails if it holds a written call that may not. */
export function meantBy(prompt: Prompt, reply: ModelReply): Pick<ModelReply, "kind" | "text" | "calls"> | ModelFailure {
  const isTool = (name: string): boolean => offered(prompt, name) !== undefined;
  const { text, lead, written, isDoubtful } = withoutMarkup(reply.answer ?? reply.text, isTool);
  if (prompt.purpose !== "ask") return { kind: "reply", text, calls: [] };
  // The arguments of a reply that was cut off may be valid JSON and still not be what the model meant.
  if (reply.cut) return { kind: "reply", text: lead, calls: [] };
  const saying = (calls: ModelCall[]) => ({
    kind: "reply" as const,
    text: lead,
    calls: calls.map((call) => ({
      ...call,
      tool: offered(prompt, call.tool) ?? call.tool,
      arguments: decoded(call.arguments),
    })),
  });
  // A server that does parse a call may leave it in the text as well.
  if (reply.calls.length > 0 || written.length === 0) return saying(reply.calls);

  const unusable = (why: string): ModelFailure =>
    failure("garbled", `it wrote a tool call as text, ${why}; check that the server parses this model's calls`);
  if (written.length > WRITTEN_CALLS_MAX) return unusable(`more than ${WRITTEN_CALLS_MAX} times`);
  const blocks = written.map(callsWrittenIn);
  if (blocks.some((calls) => calls.length === 0)) return unusable("which could not be read");
  if (!blocks.flat().every(({ tool }) => isTool(tool))) return unusable("to a tool that it does not have");
  if (isDoubtful || isCopied(prompt, written)) return unusable("which it may only have been quoting");
  return saying(blocks.flat());
}

/** The one offered tool that a name can mean. */
function offered({ tools }: Prompt, given: string): string | undefined {
  const name = given.replace(/<\|.*/s, "").trim();
  const bare = name.replace(/^(?:functions?|tools?|default_api)[.:/]|:\d+$|\(\)$/gi, "");
  const names = tools.map((tool) => tool.name);
  if (names.includes(name)) return name;
  const loosely = (text: string): string => text.toLowerCase().replace(/[\s_.-]/g, "");
  const readings = [loosely(name), loosely(bare)];
  const alike = names.filter((each) => readings.includes(loosely(each)));
  if (alike.length === 1) return alike[0];
  return alike.includes(bare) && alike.every((each) => loosely(each) === loosely(bare)) ? bare : undefined;
}

/** Arguments that were encoded as JSON more than once. Left so, they could not be sent back in the history. */
function decoded(json: string): string {
  try {
    let text = json;
    while (text.trimStart().startsWith('"')) text = JSON.parse(text);
    return text.trimStart().startsWith("{") ? text : json;
  } catch {
    return json;
  }
}

/** Whether someone else wrote one of these calls first. A page could otherwise have a call run by having it repeated. */
function isCopied({ system, messages }: Prompt, written: readonly string[]): boolean {
  // Tags, spacing and escapes are lost or gained on the way from a page to a prompt.
  const squeezed = (text: string): string =>
    text.replace(/<\/?(?:tool_call|\|\w+\|)>|\\[nrt]|[^\p{L}\p{N}{=]/giu, "").toLowerCase();
  const others = messages.flatMap((message) =>
    message.role === "user" ? message.text : message.calls.map(({ result }) => result),
  );
  const read = squeezed([system, ...others].join("\n"));
  return written.some((block) => read.includes(squeezed(block)));
}
