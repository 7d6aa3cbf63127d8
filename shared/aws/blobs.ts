import type { Blobs } from "../base/ports.ts";
import { damaged } from "../storage/format.ts";
import { bucketUrl, caller, elements } from "./call.ts";
import { type AwsEnvironment, setting } from "./config.ts";
import { escapeUri } from "./http.ts";

const SILENCE_MS = 30_000;

export function s3Blobs(env: AwsEnvironment, silenceMs = SILENCE_MS): Blobs {
  const call = caller(env, "S3", bucketUrl(env, setting(env, "WAKELOOP_BUCKET")), silenceMs);
  const pathOf = (key: string): string => `/${key.split("/").map(escapeUri).join("/")}`;
  return {
    async put(key, body) {
      await call({ method: "PUT", path: pathOf(key), headers: { "content-type": "application/octet-stream" }, body });
    },

    get: (key) =>
      call({ method: "GET", path: pathOf(key) }).catch((error: unknown) => {
        throw error instanceof Error && error.name === "NoSuchKey"
          ? damaged(`The object ${key}`, "it is missing")
          : error;
      }),

    async *list(prefix) {
      let token: string | undefined;
      do {
        const query = { "list-type": 2, prefix, "continuation-token": token };
        const page = (await call({ method: "GET", path: "/", query })).toString();
        yield* elements(page, "Key");
        [token] = elements(page, "NextContinuationToken");
      } while (token);
    },

    async delete(key) {
      await call({ method: "DELETE", path: pathOf(key) });
    },
  };
}
