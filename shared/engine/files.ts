import { numbered } from "../base/text/file-name.ts";
import { imagesOf } from "./input.ts";
import type { CallRequest } from "./record.ts";
import { entriesOf, messagesOf, type SessionState } from "./state.ts";
import { FILES_MAX, type ListedFile, type StoredFile } from "./stored-file.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";
import { hasWait, mayGoOnWithout, roundWaits } from "./waits.ts";

// A session's files are its attachments and what its tools have given. The latter go to the person with the turn's answer.

/** Oldest first. Of several with one name, the newest has it, and the others are numbered. */
export function filesOf(state: SessionState): ListedFile[] {
  const nameless = messagesOf({ entries: entriesOf(state) })
    .flatMap((message) => imagesOf(message).filter(({ blob }) => !message.files?.some((file) => file.blob === blob)))
    .map(({ mediaType: type, blob }) => ({
      name: `image.${type.slice("image/".length)}`,
      type,
      blob,
      size: undefined,
    }));
  const files = [...nameless.slice(-FILES_MAX), ...(state.files ?? [])];
  const taken = new Set(files.map(({ name }) => name));
  return files.map(({ name, type, size, blob }, index) => {
    const isNewest = files.findLastIndex((other) => other.name === name) === index;
    const own = isNewest ? name : numbered(name, taken);
    taken.add(own);
    return { name: own, type, size, blob };
  });
}

export function keepFiles(tx: Transaction, call: CallRequest, files: readonly StoredFile[] = []): void {
  if (files.length === 0) return;
  // Otherwise the oldest would leave the list unsent.
  if ((tx.turn.toSend?.length ?? 0) + files.length > FILES_MAX) sendFilesNow(tx);
  tx.add({ kind: "gave", files: markedFor(call, files) });
}

export function markedFor({ personal }: CallRequest, files: readonly StoredFile[]): StoredFile[] {
  return files.map((file) => ({ ...file, personal: personal ?? file.personal }));
}

/** For a turn whose answer may be days away, or will never come. */
export function sendFilesEarly(tx: Transaction): void {
  const [round, stopping] = [roundWaits(tx.state), tx.state.turn?.stopping];
  if (stopping === "takeover" || hasWait(round, "approval") || mayGoOnWithout(round)) sendFilesNow(tx);
}

function sendFilesNow(tx: Transaction): void {
  const { toSend: files, origin, stopping } = tx.turn;
  if (files !== undefined && stopping !== "stop" && stopping !== "new") say(tx, origin.replyTo, { text: "", files });
}
