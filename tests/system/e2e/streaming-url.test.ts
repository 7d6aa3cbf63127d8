import { setTimeout } from "node:timers/promises";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { SignJWT } from "jose";
import { expect, onTestFinished, test, vi } from "vitest";
import { httpItems } from "../../../infra/cdk/access.ts";
import { startHost } from "../../../infra/local/host.ts";
import { deployedSecretsOf } from "../../../infra/secrets.ts";
import { settingsOf } from "../../../infra/settings.ts";
import { http } from "../../../shared/channels/index.ts";
import { defineAgent, secret } from "../../../shared/index.ts";
import { folderWith } from "../../support/folders.ts";
import { clientOf, until } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const KEY = "a-secret-of-at-least-thirty-two-bytes";
const [token, jwt] = [secret("TOKEN"), { secret: secret("JWT_KEY"), issuer: "shop", audience: "chat" }];

test.each([
  ["no http", undefined, 30, undefined, undefined],
  ["a token", { token }, 845, true, ["log", "directory", "active"]],
  ["a JWT", { jwt }, 845, true, ["log", "sender"]],
  ["both, and no stream", { token, jwt, stream: false }, 30, false, ["log", "directory", "active", "sender"]],
])("with %s, webhook has its own timeout, URL and rights", (_name, options, seconds, isStreaming, queries) => {
  const { functions, http: own } = settingsOf(defineAgent({ name: "a", channels: options ? [http(options)] : [] }));
  expect([functions.webhook.timeoutSeconds, own?.isStreaming]).toEqual([seconds, isStreaming]);
  expect(own && httpItems(own).Query).toEqual(queries);
});

test("an agent with a JWT and no token deploys that one secret for webhook", () => {
  const secrets = deployedSecretsOf(defineAgent({ name: "a", channels: [http({ jwt })] }), {});
  expect(secrets.filter(({ kind }) => kind === "webhook")).toEqual([
    { kind: "webhook", name: "JWT_KEY", isOptional: false },
  ]);
});

test("when an end user goes away in mid-answer, their stream stops reading and the turn ends anyway", async () => {
  const frame = (choice) => `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;
  let finish = () => {};
  const model = await strictModel(() => (response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(frame({ delta: { content: "The first half, " } }));
    const rest = frame({ delta: { content: "and the second." }, finish_reason: "stop" });
    finish = () => response.end(`${rest}data: [DONE]\n\n`);
  });
  const agent = defineAgent({ name: "a", model: { id: "m", baseUrl: model.url }, channels: [http({ jwt })] });
  const warn = vi.fn();
  const host = await startHost({ agent, dataDir: folderWith(), env: { JWT_KEY: KEY }, port: 0, warn });
  const sent = vi.spyOn(DynamoDBClient.prototype, "send");
  onTestFinished(() =>
    host
      .close()
      .then(model.close)
      .finally(() => sent.mockRestore()),
  );
  const tailReads = () => sent.mock.calls.filter(([{ input }]) => input.Key?.sk.S === "tail").length;

  const bearer = await new SignJWT({ sub: "ana", iss: "shop", aud: "chat" })
    .setProtectedHeader({ alg: "HS256" })
    .setExpirationTime("1h")
    .sign(Buffer.from(KEY));
  const response = await fetch(`${host.url}/v1/ai-sdk`, {
    method: "POST",
    headers: { authorization: `Bearer ${bearer}` },
    body: JSON.stringify({ id: "s", messages: [{ id: "one", role: "user", parts: [{ type: "text", text: "Go." }] }] }),
  });
  let seen = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    seen += text;
    if (seen.includes("The first half")) break;
  }

  // The model is still held, so nothing but the client's leaving can end the reads.
  expect(tailReads()).toBeGreaterThan(0);
  await until(async () => {
    const before = tailReads();
    await setTimeout(600);
    return tailReads() === before;
  });
  finish();
  const messages = await clientOf(host.url, bearer).answered("s", "one");
  expect(messages.at(-1).text).toBe("The first half, and the second.");
  expect(warn.mock.calls).toEqual([]);
});
