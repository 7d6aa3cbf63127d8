import { messageOf } from "../shared/base/errors.ts";
import type { Outcome } from "../shared/engine/outcome.ts";
import type { CallRequest, Event } from "../shared/engine/record.ts";
import { filesIn } from "../shared/inspect/files.ts";
import { outputPieces } from "../shared/inspect/output.ts";
import { forwards, type Numbered } from "../shared/inspect/records.ts";
import { CallClaim } from "../shared/storage/claims.ts";
import { getFile } from "../shared/storage/files.ts";
import { isUnreadable } from "../shared/storage/format.ts";
import type { Storage } from "../shared/storage/items.ts";
import type { SessionRef } from "../shared/storage/keys.ts";
import { FIRST_FORMAT } from "../shared/storage/version.ts";
import { toInertJson } from "./terminal.ts";

interface Source {
  storage: Storage;
  ref: SessionRef;
  /** The objects that have been written. */
  written: Set<string>;
  /** The fields that stand for what could not be read. Any other error is thrown again. */
  gap(error: unknown): { unreadable: string };
}

/**
 * One document, with a record on each line. A record brings along its calls' outputs, and the files that it is
 * the first to name, so one stored object is in memory at a time.
 */
export async function* asJson(storage: Storage, ref: SessionRef, onGap: () => void): AsyncGenerator<string> {
  const gap: Source["gap"] = (error) => {
    if (!isUnreadable(error)) throw error;
    onGap();
    return { unreadable: messageOf(error) };
  };
  const source = { storage, ref, gap, written: new Set<string>() };
  yield `{${fields({ format: FIRST_FORMAT, agent: ref.agent, session: ref.session })},"records":[`;
  for await (const record of forwards(storage, ref, 1)) {
    yield record.seq === 1 ? "\n" : ",\n";
    if (record.problem === undefined) {
      yield* recordJson(source, record);
    } else {
      onGap();
      yield toInertJson({ seq: record.seq, unreadable: record.problem });
    }
  }
  yield "\n]}\n";
}

async function* recordJson(source: Source, record: Numbered): AsyncGenerator<string> {
  const files = record.events.flatMap(filesIn).map(({ type, ...file }) => ({ ...file, mediaType: type }));
  const pictures = record.events.flatMap((event) => (event.kind === "settled" && event.result.pictures) || []);
  yield `{${fields(record)}`;
  yield* list(
    "attachments",
    [...files, ...pictures].filter(({ blob }) => !source.written.has(blob) && source.written.add(blob)),
    async function* (file) {
      const content = await getFile(source.storage.blobs, file).then(
        (bytes) => ({ base64: bytes.toString("base64") }),
        source.gap,
      );
      yield toInertJson({ kind: file.mediaType.startsWith("image/") ? "image" : "file", ...file, ...content });
    },
  );
  yield* list("outputs", record.events.flatMap(callsOf), ({ id }) => outputJson(source, id));
  yield "}";
}

function callsOf(event: Event): CallRequest[] {
  return "call" in event ? [event.call] : "calls" in event ? event.calls : [];
}

/** A call that never ran, or still runs, has only its id. */
async function* outputJson({ storage, ref, gap }: Source, callId: string): AsyncGenerator<string> {
  let outcome: Outcome | undefined;
  try {
    const claim = await new CallClaim(storage, ref, callId).read();
    outcome = claim?.state === "done" ? claim.outcome : undefined;
  } catch (error) {
    return yield toInertJson({ callId, ...gap(error) });
  }
  if (outcome === undefined) return yield toInertJson({ callId });
  yield `{${fields({ callId, status: outcome.status, problem: outcome.problem })},"pieces":[`;
  try {
    for await (const piece of outputPieces(storage, outcome)) yield (piece.offset > 0 ? "," : "") + toInertJson(piece);
    yield "]}";
  } catch (error) {
    yield `],${fields(gap(error))}}`;
  }
}

/** A further field of an object, which is left out if it would be empty. */
async function* list<T>(
  name: string,
  items: readonly T[],
  write: (item: T) => AsyncIterable<string>,
): AsyncGenerator<string> {
  for (const [index, item] of items.entries()) {
    yield index === 0 ? `,"${name}":[` : ",";
    yield* write(item);
  }
  if (items.length > 0) yield "]";
}

function fields(value: object): string {
  return toInertJson(value).slice(1, -1);
}
