import { randomUUID } from "node:crypto";

export interface FormFile {
  field: string;
  name: string;
  mediaType: string;
  bytes: Uint8Array;
}

/**
 * A `multipart/form-data` body with one file. `FormData` would copy the file several times, through a `Blob`, and a
 * process that sent twenty large files that way held a gigabyte.
 */
export class Multipart {
  readonly type: string;
  /** The file is one of them, as it was given. */
  readonly chunks: readonly Uint8Array[];

  constructor(fields: Readonly<Record<string, string>>, { field, name, mediaType, bytes }: FormFile) {
    const boundary = randomUUID();
    const opening = (key: string): string => `--${boundary}\r\nContent-Disposition: form-data; name="${plain(key)}"`;
    const type = /^[ -~]+$/.test(mediaType) ? mediaType : "application/octet-stream";
    const head = [
      ...Object.entries(fields).map(([key, value]) => `${opening(key)}\r\n\r\n${value}\r\n`),
      `${opening(field)}; filename="${plain(name)}"\r\nContent-Type: ${type}\r\n\r\n`,
    ];
    this.type = `multipart/form-data; boundary=${boundary}`;
    this.chunks = [Buffer.from(head.join("")), bytes, Buffer.from(`\r\n--${boundary}--\r\n`)];
  }
}

/** Servers agree on no escape in a part's header, and would show a quote as %22. */
function plain(name: string): string {
  return name.replaceAll('"', "'").replace(/[\\\p{Cc}]/gu, "_");
}
