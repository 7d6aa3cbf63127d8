import { GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import type { Ports } from "../base/ports.ts";
import { type AwsEnvironment, clientConfig, setting } from "./config.ts";

/** Signing makes no request. */
export function s3Presigner(env: AwsEnvironment): Ports["presign"] {
  const [config, Bucket] = [clientConfig(env, "S3"), setting(env, "WAKELOOP_BUCKET")];
  const client = new S3Client({
    ...config,
    forcePathStyle: config.endpoint !== undefined,
    // Otherwise the address would hold the checksum of an empty body, and S3 would refuse any other.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
  });
  return (request) => {
    const [object, options] = [{ Bucket, Key: request.key }, { expiresIn: request.seconds }];
    if (request.method === "PUT")
      return getSignedUrl(client, new PutObjectCommand({ ...object, ContentLength: request.size }), options);
    const headers = { ResponseContentType: request.type, ResponseContentDisposition: request.disposition };
    return getSignedUrl(client, new GetObjectCommand({ ...object, ...headers }), options);
  };
}
