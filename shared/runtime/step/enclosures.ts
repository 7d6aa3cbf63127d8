import type { Ports } from "../../base/ports.ts";
import type { StepInput } from "../../engine/admit.ts";
import { turnConfig } from "../../engine/config.ts";
import { objectionTo } from "../../engine/flood.ts";
import { imagesOf, type Message, type Part } from "../../engine/input.ts";
import { ownWords } from "../../engine/own-words.ts";
import { hasSeen } from "../../engine/seen.ts";
import { FILE_BYTES_MAX } from "../../storage/files.ts";
import { isUnreadable } from "../../storage/format.ts";
import { blobPrefix, type SessionName } from "../../storage/keys.ts";
import type { Snapshot } from "../../storage/log.ts";
import type { Enclosure } from "../../storage/queue/messages.ts";
import { type Attached, TOO_LARGE, withAttachments } from "./attachments.ts";
import type { StepDeps } from "./deps.ts";

const NOT_UPLOADED = "its upload is missing, used or expired, so please send it again";

/** The input for a message that came over HTTP with files. They take the way of any platform's attachments. */
export async function takeEnclosures(
  deps: StepDeps,
  { ref, state }: Snapshot,
  words: Message,
  enclosures: readonly Enclosure[],
): Promise<StepInput> {
  if (hasSeen(state, words.id)) return { kind: "duplicate" };
  const notes = enclosures.map(({ name }): Part => ({ kind: "text", text: `[Attached: ${name}]` }));
  const announced = { ...words, parts: [...words.parts, ...notes] };
  if (objectionTo({ config: turnConfig(deps.agent, state), state }, announced)) return announced;

  const isWordless = ownWords(words).trim() === "";
  const attachments = enclosures.map(
    (each): Attached => ({ name: each.name, isVoice: isWordless, fetch: () => bytesOf(deps.ports, ref, each) }),
  );
  const { message, problems, hasContent } = await withAttachments(deps, ref, words, attachments);
  if (problems.length === 0) return message;
  return { kind: "incomplete", message, problems, isEmpty: isWordless && !hasContent && imagesOf(words).length === 0 };
}

async function bytesOf({ blobs }: Ports, owner: SessionName, enclosure: Enclosure): Promise<Buffer | string> {
  if ("data" in enclosure) return Buffer.from(enclosure.data, "base64");
  try {
    const bytes = await blobs.get(blobPrefix("upload", owner) + enclosure.upload);
    return bytes.length > FILE_BYTES_MAX ? TOO_LARGE : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  } catch (error) {
    if (!isUnreadable(error)) throw error;
    return NOT_UPLOADED;
  }
}

/** Once the message is committed. Its file is a copy, since whoever has an upload's address can write there again. */
export async function discardUploads(
  { blobs }: Ports,
  owner: SessionName,
  enclosures: readonly Enclosure[],
): Promise<void> {
  for (const each of enclosures) if ("upload" in each) await blobs.delete(blobPrefix("upload", owner) + each.upload);
}
