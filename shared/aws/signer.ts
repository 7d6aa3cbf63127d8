import { createHmac, hash } from "node:crypto";
import type { Credentials } from "./config.ts";
import { type AwsRequest, escapeUri, queryString } from "./http.ts";

/** Proxies change these, and the SDK adds the trace header for Lambda alone. */
const UNSIGNED = /^(authorization|connection|expect|user-agent|x-amzn-trace-id)$/;

/** Signature Version 4. The SDK's signer derives its key's cache entry with an HMAC, and awaits each hash. */
export class Signer {
  readonly #service: string;
  readonly #region: string;
  readonly #credentials: Credentials | (() => Promise<Credentials>);
  #key: { secret: string; scope: string; bytes: Buffer } | undefined;

  constructor(service: string, region: string, credentials: Credentials | (() => Promise<Credentials>)) {
    this.#service = service;
    this.#region = region;
    this.#credentials = credentials;
  }

  async sign<Request extends AwsRequest>(
    request: Request,
    options?: { signingDate?: Date | string | number },
  ): Promise<Request> {
    const given = this.#credentials;
    const { accessKeyId, secretAccessKey, sessionToken } = typeof given === "function" ? await given() : given;
    const time = new Date(options?.signingDate ?? Date.now()).toISOString().replace(/[-:]|\.\d+/g, "");
    const scope = `${time.slice(0, 8)}/${this.#region}/${this.#service}/aws4_request`;
    const bodyHash = hash("sha256", request.body ?? "");

    const headers: Record<string, string> = {};
    for (const name in request.headers) headers[name.toLowerCase()] = request.headers[name] ?? "";
    headers["x-amz-date"] = time;
    headers["x-amz-content-sha256"] = bodyHash;
    if (sessionToken) headers["x-amz-security-token"] = sessionToken;
    const names = Object.keys(headers)
      .filter((name) => !UNSIGNED.test(name))
      .sort();
    const canonical = [
      request.method,
      // Every service but S3 encodes the path a second time.
      this.#service === "s3" ? request.path : request.path.split("/").map(escapeUri).join("/"),
      queryString(request.query),
      ...names.map((name) => `${name}:${headers[name]?.trim().replace(/\s+/g, " ")}`),
      "",
      names.join(";"),
      bodyHash,
    ].join("\n");
    const signature = createHmac("sha256", this.#keyFor(secretAccessKey, scope))
      .update(`AWS4-HMAC-SHA256\n${time}\n${scope}\n${hash("sha256", canonical)}`)
      .digest("hex");
    headers.authorization = `AWS4-HMAC-SHA256 Credential=${accessKeyId}/${scope}, SignedHeaders=${names.join(";")}, Signature=${signature}`;
    return { ...request, headers };
  }

  #keyFor(secret: string, scope: string): Buffer {
    if (this.#key?.secret !== secret || this.#key.scope !== scope) {
      const start: Buffer = Buffer.from(`AWS4${secret}`);
      const bytes = scope.split("/").reduce((key, part) => createHmac("sha256", key).update(part).digest(), start);
      this.#key = { secret, scope, bytes };
    }
    return this.#key.bytes;
  }
}
