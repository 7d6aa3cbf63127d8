import { expect, test } from "vitest";
import { secretsOf } from "../../infra/secrets.ts";
import { scriptedModel, testAgent } from "../../infra/testing/index.ts";
import { defineAgent, secret } from "../../shared/index.ts";
import { serveApi } from "../shared/channels/harness.ts";

const audio = { bytes: Buffer.from("OggS\0"), mediaType: "audio/ogg" };
const agentAt = (baseUrl) =>
  defineAgent({
    name: "test",
    model: { id: "m", baseUrl },
    transcriptionModel: { id: "ear", apiKey: secret("EAR_KEY") },
  });
const heard = (agent, options) => testAgent(agent, options).host.transcribe?.(audio, AbortSignal.timeout(60_000));

test("the key is kept with the models', which only step reads", () => {
  expect(secretsOf(agentAt("http://127.0.0.1/v1"), {})).toEqual([
    { kind: "model", name: "EAR_KEY", isOptional: false },
  ]);
});

test("testAgent asks the real model, unless transcribe or a script stands in", async () => {
  const agent = agentAt(await serveApi(({ headers }) => [200, { text: headers.authorization }]));
  expect(await heard(agent, { secrets: { EAR_KEY: "k" } })).toEqual({ text: "Bearer k" });
  expect(() => testAgent(agent)).toThrow(/EAR_KEY is not set/);
  expect(await heard(agent, { transcribe: ({ mediaType }) => mediaType })).toEqual({ text: "audio/ogg" });
  const [model, transcript] = [scriptedModel([]), { text: "Hi.", seconds: 2 }];
  expect(await heard(agent, { model, transcribe: async () => transcript })).toEqual(transcript);
  expect(heard(agent, { model })).toBeUndefined();
});
