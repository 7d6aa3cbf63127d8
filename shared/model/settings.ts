import { aWebAddress, type ModelOptions } from "../agent/define-agent.ts";
import { type Secret, secret } from "../agent/secret.ts";
import { WakeloopError } from "../errors.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface ModelSettings {
  id: string;
  baseUrl: string;
  apiKey: Secret | string | undefined;
  /** A server named by `OPENAI_BASE_URL` may need no key. */
  isKeyOptional: boolean;
  stream: boolean;
}

const OPENAI_URL = "https://api.openai.com/v1";

/** False when neither the agent nor the environment says where a model is. */
export function namesProvider(model: ModelOptions, env: Environment): boolean {
  return Boolean(model.baseUrl || model.apiKey || env.OPENAI_BASE_URL || env.OPENAI_API_KEY);
}

export function keyOf(model: ModelOptions, env: Environment): Pick<ModelSettings, "apiKey" | "isKeyOptional"> {
  if (model.apiKey !== undefined || model.baseUrl !== undefined) return { apiKey: model.apiKey, isKeyOptional: false };
  return { apiKey: secret("OPENAI_API_KEY"), isKeyOptional: Boolean(env.OPENAI_BASE_URL) };
}

export function modelSettings(model: ModelOptions, env: Environment): ModelSettings {
  const id = model.id ?? env.OPENAI_MODEL;
  if (!id) {
    throw new WakeloopError(
      "E_MODEL_MISSING",
      "No model is named. Set OPENAI_MODEL to your provider's name for it, or model.id in the agent.",
    );
  }
  const baseUrl = model.baseUrl ?? (env.OPENAI_BASE_URL || OPENAI_URL);
  if (!aWebAddress.test(baseUrl))
    throw new WakeloopError("E_MODEL_URL", `OPENAI_BASE_URL must be ${aWebAddress.expected}.`);
  return { id, baseUrl, ...keyOf(model, env), stream: model.stream ?? true };
}
