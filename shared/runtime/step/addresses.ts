import { READ_RESULT } from "../../agent/read-result.ts";
import { holdsAddress } from "../../base/text/address.ts";
import { turnConfig } from "../../engine/config.ts";
import { isTyped, type Message, textOf } from "../../engine/input.ts";
import { sectionsOf } from "../../engine/prompt/sections.ts";
import type { CallIn, Entry } from "../../engine/state.ts";
import { CallClaim } from "../../storage/claims.ts";
import { piecesOf } from "../../storage/paged-output.ts";
import type { StepDeps } from "./deps.ts";
import type { Transaction } from "./transaction.ts";

// Untrusted text can have the model put private data into an address, and whoever visits that address delivers it.
// One that somebody else wrote out whole can hold nothing that they did not know.

/** How much stored output is searched, the latest first. An address beyond that counts as composed. */
const STORED_CHARS_MAX = 16 * 1024 * 1024;

/** Says of an address whether it can be visited unasked, as the session now stands. */
export function addressGuard(deps: StepDeps, { state, ref }: Transaction): (address: string) => Promise<boolean> {
  const { agent, ports } = deps;
  const outputs = new Map<string, Promise<string[]>>();
  let charsLeft = STORED_CHARS_MAX;

  async function load(callId: string): Promise<string[]> {
    const claim = charsLeft > 0 ? await new CallClaim(ports, ref, callId).read() : undefined;
    const { results, chunks, closing } = claim?.state === "done" ? claim.outcome : {};
    const texts = [closing?.text ?? ""];
    for (const paged of [results, chunks].filter((each) => each !== undefined)) {
      for await (const { text } of piecesOf(ports.blobs, paged, 0)) {
        texts.push(text);
        charsLeft -= text.length;
        if (charsLeft <= 0) return texts;
      }
    }
    return texts;
  }

  return async (address) => {
    if (!state.isTainted) return true;
    const holds = (text: string): boolean => holdsAddress(text, address);
    const entries = [...state.history.flat(), ...(state.turn?.entries ?? [])];
    const messages = entries.flatMap((entry) => (entry.role === "user" ? entry.message : []));
    if (holds(agent.instructions) || messages.filter(isNotTheModels).map(textOf).some(holds)) return true;

    // A tool may repeat what it is given, so only what came before the model first wrote the address counts.
    const first = entries.findIndex((entry) => writtenIn(entry).some(holds));
    const isNew = first === -1 || first === entries.length - 1;
    if (isNew && sectionsOf(turnConfig(agent, state), state).some(({ text }) => holds(text))) return true;
    const calls = (first === -1 ? entries : entries.slice(0, first)).flatMap(suppliersIn);
    // A result that is not whole may be the model's own notes.
    const isWhole = ({ result }: CallIn<"settled">): boolean => result.stored !== "in-part";
    if (calls.some((call) => isWhole(call) && call.result.passages.some(({ text }) => holds(text)))) return true;
    for (const { id } of calls.filter((call) => !isWhole(call)).reverse()) {
      if (!outputs.has(id)) outputs.set(id, load(id));
      if ((await outputs.get(id))?.some(holds)) return true;
    }
    return false;
  };
}

/** A reminder and a tool's message are in the model's words, which matters if it had read untrusted text by then. */
function isNotTheModels(message: Message): boolean {
  return isTyped(message) || !message.untrusted || message.run?.schedule.startsWith("heartbeat/") === true;
}

function writtenIn(entry: Entry): string[] {
  if (entry.role === "user") return [];
  // JSON can spell any character as an escape.
  const unescaped = entry.calls.map((call) =>
    call.arguments.replace(/\\(u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => JSON.parse(`"${sequence}"`)),
  );
  return entry.role === "assistant" ? [entry.text, ...unescaped] : unescaped;
}

/** An error and a search may quote a part of their arguments. */
function suppliersIn(entry: Entry): CallIn<"settled">[] {
  return (entry.role === "user" ? [] : entry.calls).flatMap((call) =>
    call.state === "settled" && call.result.status === "ok" && call.tool !== READ_RESULT.name ? call : [],
  );
}
