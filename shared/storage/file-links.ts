import { createHmac } from "node:crypto";
import type { Linker } from "../engine/stored-file.ts";
import { locate } from "./directory.ts";
import type { Storage } from "./items.ts";
import { blobPrefix, hash, type SessionName } from "./keys.ts";

// A file's link is signed as a callback's address is, so it needs no secret to be set and dies with its session.
// S3's own signature would last only as long as the function's credentials.

/** A client reads its messages again, and gets fresh links. A chat keeps the one that it was sent. */
export const LINK_HOURS = { client: 24, chat: 7 * 24 };

export interface FileLink {
  /** The hash of its session's name, and the end of its object's key. */
  session: string;
  id: string;
  expires: string;
  name: string;
}

export function signatureOf(entryAttempt: string, { session, id, expires, name }: FileLink): string {
  const signed = JSON.stringify(["file", session, id, expires, name]);
  return createHmac("sha256", entryAttempt).update(signed).digest("hex").slice(0, 32);
}

export async function linkerFor(storage: Storage, owner: SessionName, url: string, hours: number): Promise<Linker> {
  const [{ attempt = "" }, prefix] = [await locate(storage, owner), blobPrefix("bytes", owner)];
  const expires = String(Math.ceil(storage.clock.now() / 1000) + hours * 3600);
  return ({ name, blob }) => {
    if (!blob.startsWith(prefix)) return undefined;
    const link = { session: hash(owner.session), id: blob.slice(prefix.length), expires, name };
    return `${url}/files/${link.session}/${link.id}/${expires}/${signatureOf(attempt, link)}/${percentEncoded(name)}`;
  };
}

/** With nothing left that would end an address in Markdown, in a chat or in a header. */
export function percentEncoded(name: string): string {
  return encodeURIComponent(name).replace(/[!'()*~_]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** A name stays text in it. */
export function markdownLink(name: string, url: string): string {
  return `[${name.replace(/[\\`*_[\]<>~|&]/g, "\\$&")}](${url})`;
}
