import { GetObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { GetParametersCommand, SSMClient } from "@aws-sdk/client-ssm";
import { Sha256 } from "@smithy/core/checksum";
import { SignatureV4 } from "@smithy/signature-v4";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bucketUrl, ssmUrl } from "../../../shared/aws/call.ts";
import { clientConfig } from "../../../shared/aws/config.ts";
import { escapeUri } from "../../../shared/aws/http.ts";
import { Signer } from "../../../shared/aws/signer.ts";

// No stand-in checks a signature or has AWS's host names, so both are held against the SDK's own.

const words = fc.string({ unit: "grapheme", minLength: 1, maxLength: 8 });
const requests = fc.record({
  method: fc.constantFrom("GET", "PUT", "POST", "DELETE"),
  protocol: fc.constant("https:"),
  hostname: fc.constant("example.test"),
  path: fc.array(words.filter((word) => !/^\.\.?$/.test(word))).map((parts) => `/${parts.map(escapeUri).join("/")}`),
  query: fc.dictionary(words, words, { noNullPrototype: true }),
  headers: fc.record(
    {
      host: fc.constant("example.test"),
      "Content-Type": fc.string(),
      "x-amz-target": fc.string(),
      "amz-sdk-request": fc.constant("attempt=1;  max=3"),
      "X-Amzn-Trace-Id": fc.string(),
    },
    { requiredKeys: ["host"] },
  ),
  body: fc.oneof(fc.constant(undefined), words, fc.uint8Array()),
});

test.each(["dynamodb", "sqs", "ssm", "s3", "bedrock"])("a request to %s is signed as the SDK signs it", (service) => {
  const credentials = {};
  const signer = new Signer(service, "eu-west-1", async () => credentials);
  const uriEscapePath = service !== "s3";
  const sdk = new SignatureV4({ service, region: "eu-west-1", credentials, sha256: Sha256, uriEscapePath });
  const dates = fc.date({ min: new Date("2026-12-30"), max: new Date("2027-01-02"), noInvalidDate: true });
  const keys = fc.record({
    accessKeyId: fc.constant("AKID"),
    secretAccessKey: fc.constantFrom("one/secret", "another+secret"),
    sessionToken: fc.constantFrom(undefined, "a-token=="),
  });
  const property = fc.asyncProperty(requests, dates, keys, async (request, signingDate, key) => {
    Object.assign(credentials, key);
    const [ours, theirs] = [await signer.sign(request, { signingDate }), await sdk.sign(request, { signingDate })];
    const lowered = Object.entries(theirs.headers).map(([name, value]) => [name.toLowerCase(), value]);
    expect(ours.headers).toEqual(Object.fromEntries(lowered));
  });
  return fc.assert(property, { seed: 1, numRuns: 200 });
});

/** Where the SDK would send a command. Nothing is sent. */
async function placeOf(Client, config, command) {
  let place = "nowhere";
  const handle = async ({ protocol, hostname, path }) => {
    place = `${protocol}//${hostname}${path}`;
    throw new Error("Not sent.");
  };
  await new Client({ ...config, requestHandler: { handle } }).send(command).catch(() => {});
  return place;
}

test.each(["us-east-1", "ap-southeast-7", "us-gov-west-1", "cn-north-1", "eusc-de-east-1"])(
  "S3 and Parameter Store are looked for in %s where the SDK looks",
  async (AWS_REGION) => {
    for (const [fips, dualstack] of [
      [false, false],
      [true, false],
      [false, true],
      [true, true],
    ]) {
      const env = {
        AWS_REGION,
        AWS_ACCESS_KEY_ID: "dummy",
        AWS_SECRET_ACCESS_KEY: "dummy",
        AWS_USE_FIPS_ENDPOINT: `${fips}`,
        AWS_USE_DUALSTACK_ENDPOINT: `${dualstack}`,
      };
      const names = new GetParametersCommand({ Names: ["a"] });
      expect(ssmUrl(env).href).toBe(await placeOf(SSMClient, clientConfig(env, "SSM"), names));
      for (const Bucket of fips && AWS_REGION === "cn-north-1" ? [] : ["plain-bucket", "dotted.bucket"]) {
        const place = await placeOf(S3Client, clientConfig(env, "S3"), new GetObjectCommand({ Bucket, Key: "key" }));
        expect(`${bucketUrl(env, Bucket).href.replace(/\/$/, "")}/key`).toBe(place);
      }
    }
  },
);
