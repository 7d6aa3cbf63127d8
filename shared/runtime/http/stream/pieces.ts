import type { WaitingFor } from "../../../engine/input.ts";
import type { Status } from "../../../engine/outcome.ts";
import type { Usage } from "../../../engine/record.ts";
import type { ChatFile } from "../../../engine/view.ts";
import { markdownLink } from "../../../storage/file-links.ts";

// The one stream, which each protocol encodes.

export type Piece =
  /** The model has begun another answer. */
  | { kind: "step" }
  /** More of the text `id`. With `isRequest`, it asks in words for what `End.approvals` holds. */
  | { kind: "text"; id: string; delta: string; isRequest?: boolean }
  | { kind: "text-end"; id: string }
  /** The text `id` will never be stored: the turn has failed, or else the model has begun again with other words. */
  | { kind: "retract"; id: string; failure?: Failure }
  | ({ kind: "file"; id: string } & ChatFile)
  | { kind: "call"; id: string; tool: string; input: unknown }
  | { kind: "progress"; id: string; status: string }
  | { kind: "result"; id: string; status: Status; text: string }
  /** Nothing has happened for a while. A proxy would close a silent connection. */
  | { kind: "alive" }
  | End;

export interface End {
  kind: "end";
  /** Why the turn is not over, if it waits. */
  waitingFor?: WaitingFor;
  approvals: OpenApproval[];
  failure?: Failure;
  /** The answer as a value, where the agent has `output`. */
  output?: unknown;
  usage: Usage;
}

export interface OpenApproval {
  /** Names the request and the call in it, so that an old answer approves nothing new. */
  id: string;
  callId: string;
  tool: string;
  /** Exactly what the tool would be given. */
  input: unknown;
  /** Why a guard asks, in sentences. */
  reasons: string[];
}

export interface Failure {
  code: string;
  /** It begins with the code. */
  message: string;
}

export function failure(code: `E_${string}`, text: string): Failure {
  return { code, message: `${code}: ${text}` };
}

/** For the protocols that have no files: each becomes a text that holds its link. */
export async function* withLinks(pieces: AsyncIterable<Piece>): AsyncGenerator<Exclude<Piece, { kind: "file" }>> {
  for await (const piece of pieces) {
    if (piece.kind !== "file") yield piece;
    else {
      yield { kind: "text", id: piece.id, delta: markdownLink(piece.name, piece.url) };
      yield { kind: "text-end", id: piece.id };
    }
  }
}

/** For the protocols that have only words: each text as a paragraph. */
export class Prose {
  text = "";
  #lastId: string | undefined;
  #startOfLast = 0;

  /** Returns what it has added. */
  add({ id, delta }: { id: string; delta: string }): string {
    const isNew = id !== this.#lastId;
    if (isNew) [this.#lastId, this.#startOfLast] = [id, this.text.length];
    const added = isNew && this.text !== "" ? `\n\n${delta}` : delta;
    this.text += added;
    return added;
  }

  retract(): void {
    [this.text, this.#lastId] = [this.text.slice(0, this.#startOfLast), undefined];
  }
}
