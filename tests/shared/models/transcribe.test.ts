import { describe, expect, test } from "vitest";
import { checkTranscribes, isPassing } from "../../../shared/agent/transcribe-options.ts";
import { defineAgent, secret } from "../../../shared/index.ts";
import { transcriptionClient } from "../../../shared/models/transcribe.ts";
import { serveApi } from "../channels/harness.ts";

const KEYS = { "model/OPENAI_API_KEY": "sk-openai-key", "model/MAIN": "sk-main-key", "model/OWN": "sk-own-key" };
const secrets = { get: async (kind, name) => KEYS[`${kind}/${name}`] };
const ogg = { bytes: Buffer.from("OggS\0\x02\xff\xfe\r\n", "latin1"), mediaType: "audio/ogg" };
const refusal = (status, message, code) => [status, { error: { message, code } }];
const optionsOf = (transcriptionModel, model) =>
  defineAgent({ name: "test", model, transcriptionModel }).transcriptionModel;

/** It refuses what OpenAI does: an unknown field, a missing one, and a file by its extension. */
async function provider(answer = [200, { text: " Hello. " }]) {
  const requests = [];
  const url = await serveApi(({ path, query, headers, body }) => {
    requests.push({ path, query: String(query), key: headers.authorization, ...body });
    const { file, model, language: _language, response_format: format, ...unknown } = body;
    if (!file || !model || format !== "json" || Object.keys(unknown).length > 0) return refusal(400, "Bad fields.");
    if (!/\.(flac|mp3|mp4|mpeg|mpga|m4a|ogg|wav|webm)$/.test(file.name)) return refusal(400, "Invalid file format.");
    return answer ?? undefined;
  });
  return { requests, url: `${url}/v1` };
}

async function transcribed(answer, audio = ogg, signal = AbortSignal.timeout(60_000)) {
  const { url, requests } = await provider(answer);
  const client = transcriptionClient(optionsOf({ id: "ear", baseUrl: url, apiKey: secret("OWN") }), {}, secrets);
  return { requests, result: await client(audio, signal).catch((error) => error) };
}

describe("a request", () => {
  test.each([
    ["audio/ogg; codecs=opus", "ogg"],
    ["audio/mp4", "m4a"],
    ["audio/mpeg", "mp3"],
    ["audio/wav", "wav"],
    ["audio/webm", "webm"],
    ["audio/flac", "flac"],
  ])("%s is sent unchanged as .%s", async (mediaType, extension) => {
    const { requests, result } = await transcribed(undefined, { ...ogg, mediaType });
    expect(result).toEqual({ text: "Hello." });
    expect(requests).toMatchObject([
      { path: "/v1/audio/transcriptions", model: "ear", file: { name: `voice.${extension}`, bytes: ogg.bytes } },
    ]);
  });

  test("it has the main model's address and key, and that key goes nowhere else", async () => {
    const [main, other] = [await provider(), await provider()];
    const model = { id: "m", baseUrl: main.url, apiKey: secret("MAIN") };
    const ask = (options, given, env = {}) =>
      transcriptionClient(optionsOf({ id: "ear", ...options }, given), env, secrets)(ogg, AbortSignal.timeout(60_000));
    await ask({ language: "de" }, model);
    await ask({ apiKey: secret("OWN") }, model);
    await ask({}, undefined, { OPENAI_BASE_URL: main.url });
    await ask({ baseUrl: `${other.url}?api-version=1` }, model);
    expect(main.requests.map(({ key, language }) => [key, language])).toEqual([
      ["Bearer sk-main-key", "de"],
      ["Bearer sk-own-key", undefined],
      ["Bearer sk-openai-key", undefined],
    ]);
    expect(other.requests).toMatchObject([{ key: undefined, query: "api-version=1" }]);
  });
});

describe("an answer", () => {
  test.each([
    [{ usage: { type: "duration", seconds: 9 } }, { seconds: 9 }],
    [{ duration: "2.5" }, { seconds: 2.5 }],
    [
      { usage: { type: "tokens", input_tokens: 14, output_tokens: 45, total_tokens: 59 } },
      { inputTokens: 14, outputTokens: 45 },
    ],
    [{ usage: { seconds: -1, input_tokens: "many" }, duration: 1e99 }, {}],
  ])("%j counts as %j", async (fields, counts) => {
    expect((await transcribed([200, { text: "你好", ...fields }])).result).toEqual({ text: "你好", ...counts });
  });

  test("silence is no failure, and an Opus file's length is read where the server names none", async () => {
    const page = (samples, data) => {
      const head = Buffer.concat([Buffer.from("OggS")], 28);
      head.writeBigInt64LE(BigInt(samples), 6);
      return Buffer.concat([head, Buffer.from(data)]);
    };
    const bytes = Buffer.concat([page(0, "OpusHead"), page(48_000, "a"), page(168_000, "b")]);
    expect((await transcribed([200, { text: "" }], { ...ogg, bytes })).result).toEqual({ text: "", seconds: 3.5 });
    expect((await transcribed([200, { text: "" }], { ...ogg, bytes: bytes.subarray(0, -20) })).result).toEqual({
      text: "",
    });
  });

  test.each([
    ["a rate limit", refusal(429, "Slow down."), true],
    ["an outage", [503, Buffer.from("<h1>Unavailable</h1>")], true],
    ["a lost connection", null, true],
    ["a gateway's page", [200, Buffer.from("<h1>Starting up</h1>")], true],
    ["no credit", refusal(429, "Pay.", "insufficient_quota"), false],
    ["a wrong key", refusal(401, "Incorrect API key provided: sk-own-key"), false],
    ["no such route", refusal(404, "Not found."), false],
    ["a short recording", refusal(400, "Audio file is too short."), false],
    ["a refusal inside a success", [200, { error: { message: "Bad audio.", code: 400 } }], false],
    ["a redirect", [307, {}, { location: "/elsewhere" }], false],
  ])("%s fails after one request, with no key in its words", async (_name, answer, passes) => {
    const { requests, result } = await transcribed(answer);
    expect([result.name, isPassing(result), requests.length]).toEqual(["WakeloopError", passes, 1]);
    expect(result.message).toMatch(/ear at 127\.0\.0\.1:\d+ gave no transcript/);
    expect(result.message).not.toContain("sk-own-key");
  });

  test.each([
    ["audio/amr", 1],
    ["application/zip", 0],
  ])("%s is a lasting failure", async (mediaType, count) => {
    const { requests, result } = await transcribed(undefined, { ...ogg, mediaType });
    expect([result.code, requests.length]).toEqual(["E_TRANSCRIBE", count]);
  });

  test("an abort keeps its reason", async () => {
    const reason = new Error("stopped");
    expect((await transcribed(undefined, ogg, AbortSignal.abort(reason))).result).toBe(reason);
  });
});

describe("the options", () => {
  test.each([
    [{}, undefined, /"id" is missing/],
    [{ id: "e", lang: "de" }, undefined, /Did you mean "language"/],
    [{ id: "e", language: "de-DE" }, undefined, /no region/],
    [{ id: "e", prices: { perMinute: -1 } }, undefined, /"perMinute" is -1/],
    [{ id: "e", prices: { input: 1 } }, undefined, /"output" is missing/],
    [{ id: "e", prices: { perMinute: 1, input: 1, output: 1 } }, undefined, /no option "input"/],
    [{ id: "e", baseUrl: "nowhere" }, undefined, /transcriptionModel: "baseUrl"/],
    [{ id: "e", provider: "azure" }, undefined, /needs a "baseUrl"/],
    [{ id: "e", provider: "bedrock" }, undefined, /bedrock has no transcription/],
    [{ id: "e", baseUrl: "https://api.deepseek.com" }, undefined, /deepseek has no transcription/],
    [{ id: "e" }, { provider: "anthropic" }, /anthropic has no transcription.*provider: "openai"/],
    [{ id: "e" }, { provider: "gemini" }, /gemini has no transcription/],
    [{ id: "e" }, { provider: "bedrock", id: "global.anthropic.claude-sonnet-4-6" }, /bedrock has no transcription/],
  ])("%j beside %j is refused", (options, model, problem) => {
    expect(() => optionsOf(options, model)).toThrow(problem);
  });

  test("another provider stands beside Claude, and one that the environment names is checked too", () => {
    const options = { id: "e", provider: "openai", prices: { input: 2.5, output: 10 } };
    expect(optionsOf(options, { provider: "anthropic", apiKey: secret("MAIN") })).toEqual(options);
    const env = { OPENAI_BASE_URL: "https://api.deepseek.com" };
    expect(() => checkTranscribes(optionsOf({ id: "e" }), env)).toThrow(/deepseek has no transcription/);
  });
});
