import { type Agent, modelsOf } from "../../shared/agent/define-agent.ts";
import { checkEmbeds, type EmbeddingModelOptions, embeddingModelOf } from "../../shared/agent/embed-options.ts";
import { CAP_FIELDS } from "../../shared/agent/extra-body.ts";
import type { ModelOptions } from "../../shared/agent/model-options.ts";
import { authenticationOf, type Environment, modelSettings, namesProvider } from "../../shared/agent/model-settings.ts";
import { modelAt } from "../../shared/agent/subagents.ts";
import { checkTranscribes, speechModelOf, type Transcriber } from "../../shared/agent/transcribe-options.ts";
import { lazy } from "../../shared/base/async.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import type { Blobs, Secrets } from "../../shared/base/ports.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import { backoffMs } from "../../shared/base/time/timers.ts";
import type { Model, ModelFailure, ModelReply, Prompt, RequestOptions } from "../../shared/engine/model.ts";
import { embeddingClient } from "../../shared/models/embed.ts";
import { ownCredentials } from "../account/own-credentials.ts";

/** A test sits out no longer wait than this. */
const WAIT_MS_MAX = 60_000;

/** An agent's own models, over HTTP, for a host whose clock is fake. */
export class RealModels {
  /** `outputTokensMax` takes the place of the model's own cap, for one request. */
  readonly model: (prompt: Prompt, options: RequestOptions, outputTokensMax?: number) => ReturnType<Model>;
  readonly embedder: Agent["embedder"];
  readonly transcribe: Transcriber | undefined;

  readonly #underWay = new Set<AbortController>();
  #limitedTimes = 0;
  #limitedUntilMs = 0;

  /** It throws where the settings or a key are missing, as a host does when it starts. */
  constructor(agent: Agent, env: Environment, embeds: boolean, blobs: () => Blobs) {
    const embedding = embeds ? embeddingModelOf(agent, env) : undefined;
    checkSettings(agent, embedding, env);
    const secrets: Secrets = { get: async (_kind, name) => env[name]?.trim() || undefined };
    // A test with a script never pays for loading the SDK.
    const client = lazy(async () => {
      const { modelClient } = await import("../../shared/models/client.ts");
      const { bedrockSigner } = await import("../../shared/aws/bedrock.ts");
      const sign = bedrockSigner({
        env: { AWS_REGION: env.AWS_REGION || "us-east-1" },
        modelCredentials: () => ownCredentials(env),
      });
      const ports = { secrets, sign, clock: systemClock, blobs: blobs() };
      const within = (cap?: number): Model =>
        modelClient((role, path) => modelSettings(capped(modelAt(agent, path, role), cap), env), ports);
      const usual = within();
      return (cap?: number) => (cap === undefined ? usual : within(cap));
    });
    this.model = (prompt, options, cap) =>
      this.#track(options.signal, async (signal) =>
        this.#heed(await (await client())(cap)(prompt, { ...options, signal })),
      );
    const embed = embedding && embeddingClient(embedding, env, secrets);
    this.embedder = embed && ((texts, given) => this.#track(given, (signal) => embed(texts, signal)));
    const { transcriptionModel: speech } = agent;
    this.transcribe =
      speech &&
      ((audio, given) =>
        this.#track(given, async (signal) => {
          const { transcriptionClient } = await import("../../shared/models/transcribe.ts");
          return transcriptionClient(speech, env, secrets)(audio, signal);
        }));
  }

  /** A provider's work and its rate limit both take real time, which no fake clock can skip. */
  needsRealTime(): boolean {
    return this.#underWay.size > 0 || performance.now() < this.#limitedUntilMs;
  }

  /** Ends every request, as the death of its process would. */
  hangUp(): void {
    for (const request of this.#underWay) request.abort();
  }

  async #track<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const request = new AbortController();
    this.#underWay.add(request);
    try {
      return await work(AbortSignal.any([signal, request.signal]));
    } finally {
      this.#underWay.delete(request);
    }
  }

  #heed(result: ModelReply | ModelFailure): ModelReply | ModelFailure {
    if (result.kind === "failure" && result.class === "busy" && (result.status === 429 || result.retryAfterMs)) {
      const waitMs = Math.max(backoffMs(++this.#limitedTimes), result.retryAfterMs ?? 0);
      this.#limitedUntilMs = performance.now() + Math.min(WAIT_MS_MAX, waitMs);
    } else {
      this.#limitedTimes = 0;
    }
    return result;
  }
}

function capped(model: ModelOptions, maxOutputTokens: number | undefined): ModelOptions {
  if (maxOutputTokens === undefined) return model;
  const fields = Object.entries(model.extraBody ?? {}).filter(([name]) => !CAP_FIELDS.includes(name));
  return { ...model, maxOutputTokens, extraBody: Object.fromEntries(fields) };
}

function checkSettings(agent: Agent, embedding: EmbeddingModelOptions | undefined, env: Environment): void {
  if (!namesProvider(agent.model, env)) {
    throw new WakeloopError(
      "E_MODEL_MISSING",
      "testAgent has no model to ask. Give it { model: scriptedModel([…]) }, or for a real one set OPENAI_MODEL " +
        "and either OPENAI_API_KEY or OPENAI_BASE_URL, in the environment or .env.",
    );
  }
  for (const model of modelsOf(agent)) modelSettings(model, env);
  if (embedding !== undefined) checkEmbeds(embedding, env);
  checkTranscribes(speechModelOf(agent), env);
  for (const model of [...modelsOf(agent), embedding, speechModelOf(agent)]) {
    const how = model && authenticationOf(model, env);
    if (how?.kind !== "key" || how.isOptional || typeof how.key === "string" || env[how.key.secretName]?.trim())
      continue;
    throw new WakeloopError(
      "E_SECRET_MISSING",
      `${how.key.secretName} is not set. Add it to .env, the environment or testAgent's "secrets".`,
    );
  }
}
