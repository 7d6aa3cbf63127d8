// A bundler keeps all of a module that is imported lazily, so the lazy import is of this list and not of the SDK.
export {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
