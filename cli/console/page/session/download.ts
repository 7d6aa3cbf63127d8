import type { ListedFile } from "../../../../shared/engine/stored-file.ts";
import { call } from "../api.ts";

const KEEP_MS = 60_000;

/** The bytes get no type of their own, since a page made of them would share the console's origin, and its key. */
export async function download(session: string, seq: number, { name, blob }: ListedFile): Promise<void> {
  const { base64 } = await call("file", { session, seq, blob });
  const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}
