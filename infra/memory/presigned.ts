import { createHmac, randomUUID } from "node:crypto";
import type { Blobs, Clock, Presigned } from "../../shared/base/ports.ts";
import { isSame } from "../../shared/channels/verify.ts";
import { isUnreadable } from "../../shared/storage/format.ts";

export const PRESIGNED_PATH = "/presigned/";

/** Stands in for S3's presigned addresses. As there, one is good for one method, object and length, until it expires. */
export class PresignedBucket {
  readonly #secret = randomUUID();
  readonly #clock: Pick<Clock, "now">;

  constructor(clock: Pick<Clock, "now">) {
    this.#clock = clock;
  }

  sign(url: string, request: Presigned): string {
    const terms = JSON.stringify({ ...request, untilMs: this.#clock.now() + request.seconds * 1000 });
    const encoded = Buffer.from(terms).toString("base64url");
    return `${url}${PRESIGNED_PATH}${encoded}/${this.#signatureOf(encoded)}`;
  }

  async serve(blobs: Blobs, request: Request): Promise<Response> {
    const [encoded = "", signature = ""] = new URL(request.url).pathname.split("/").slice(-2);
    if (!isSame(signature, this.#signatureOf(encoded))) return refusal(403, "SignatureDoesNotMatch");
    const terms: Presigned & { untilMs: number } = JSON.parse(Buffer.from(encoded, "base64url").toString());
    if (terms.untilMs < this.#clock.now()) return refusal(403, "AccessDenied");
    if (terms.method !== request.method) return refusal(403, "SignatureDoesNotMatch");

    if (terms.method === "PUT") {
      const length = request.headers.get("content-length");
      if (length === null) return refusal(411, "MissingContentLength");
      if (Number(length) !== terms.size) return refusal(403, "SignatureDoesNotMatch");
      const bytes = new Uint8Array(await request.arrayBuffer());
      if (bytes.length !== terms.size) return refusal(400, "IncompleteBody");
      await blobs.put(terms.key, bytes);
      return new Response();
    }
    const bytes = await blobs
      .get(terms.key)
      .catch((error: unknown) => (isUnreadable(error) ? undefined : Promise.reject(error)));
    if (bytes === undefined) return refusal(404, "NoSuchKey");
    // Unlike S3, this shares the agent's origin.
    const inert = { "x-content-type-options": "nosniff", "content-security-policy": "sandbox; default-src 'none'" };
    const headers = { ...inert, "content-type": terms.type, "content-disposition": terms.disposition };
    return new Response(bytes as Uint8Array<ArrayBuffer>, { headers });
  }

  #signatureOf(encoded: string): string {
    return createHmac("sha256", this.#secret).update(encoded).digest("hex");
  }
}

function refusal(status: number, code: string): Response {
  return new Response(`<Error><Code>${code}</Code></Error>`, {
    status,
    headers: { "content-type": "application/xml" },
  });
}
