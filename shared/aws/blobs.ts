import {
  DeleteObjectCommand,
  GetObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from "@aws-sdk/client-s3";
import type { Blobs } from "../base/ports.ts";
import { damaged } from "../storage/format.ts";
import { type AwsEnvironment, clientConfig, setting, unless } from "./config.ts";

const SILENCE_MS = 30_000;

export function s3Blobs(env: AwsEnvironment, silenceMs = SILENCE_MS): Blobs {
  const [config, Bucket] = [clientConfig(env, "S3", silenceMs), setting(env, "WAKELOOP_BUCKET")];
  // An endpoint of one's own has no host name for each bucket.
  const client = new S3Client({ ...config, forcePathStyle: config.endpoint !== undefined });
  return {
    async put(Key, Body) {
      await client.send(new PutObjectCommand({ Bucket, Key, Body }));
    },

    async get(Key) {
      const command = new GetObjectCommand({ Bucket, Key });
      let bytes: Uint8Array | undefined;
      // Read within the SDK's retries, a body that breaks off is asked for again.
      command.middlewareStack.add(
        (next) => async (args) => {
          const result = await next(args);
          bytes = await result.output.Body?.transformToByteArray();
          return result;
        },
        { step: "finalizeRequest", priority: "low" },
      );
      await client.send(command).catch(unless("NoSuchKey"));
      if (bytes === undefined) throw damaged(`The object ${Key}`, "it is missing");
      return bytes;
    },

    async *list(Prefix) {
      for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket, Prefix }))
        yield* Contents.flatMap(({ Key }) => Key ?? []);
    },

    async delete(Key) {
      await client.send(new DeleteObjectCommand({ Bucket, Key }));
    },
  };
}
