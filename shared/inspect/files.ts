import { WakeloopError } from "../base/errors.ts";
import { count } from "../base/text/cut.ts";
import type { Message } from "../engine/input.ts";
import type { Event } from "../engine/record.ts";
import type { ListedFile, StoredFile } from "../engine/stored-file.ts";
import { getFile } from "../storage/files.ts";
import type { Storage } from "../storage/items.ts";
import { openSession, recordAt } from "./records.ts";

/** One that only the message's parts name, such as an image from a request's body, has no size. */
function attachmentsOf({ parts, files = [], errand }: Message): ListedFile[] {
  // What a sub-agent is handed, or hands back, belongs to the other session.
  const named = errand === undefined ? files : [];
  const others = parts.flatMap((part) => {
    if (part.kind === "text" || files.some(({ blob }) => blob === part.blob)) return [];
    const name = part.kind === "file" ? part.name : `image.${part.mediaType.slice("image/".length)}`;
    return { name, type: part.mediaType, blob: part.blob };
  });
  return [...others, ...named.map(listed)];
}

/** A tool's file is in several events: when it is given, and when it is sent. */
export function filesIn(event: Event): ListedFile[] {
  if ("message" in event) return attachmentsOf(event.message);
  if (event.kind === "gave") return event.files.map(listed);
  if (event.kind === "job-ended") return event.outcome.files?.map(listed) ?? [];
  return (event.kind === "said" && event.reply.files?.map(listed)) || [];
}

function listed({ name, type, size, blob }: StoredFile): ListedFile {
  return { name, type, size, blob };
}

export function describeFile({ name, size }: Pick<ListedFile, "name" | "size">): string {
  return size === undefined ? name : `${name} (${count(size, "byte")})`;
}

/** Only an object that this record of this session names is read. */
export async function readFileAt(
  storage: Storage,
  agent: string,
  { session, seq, blob }: { session: string; seq: number; blob: string },
): Promise<Buffer> {
  const record = await recordAt(storage, await openSession(storage, agent, session), seq);
  const file = record?.events.flatMap(filesIn).find((each) => each.blob === blob);
  if (file === undefined) throw new WakeloopError("E_NO_FILE", "The session has no such file. Reload the page.");
  return getFile(storage.blobs, file);
}
