import type { Authentication } from "../agent/model-settings.ts";
import { reveal } from "../agent/secret.ts";
import { WakeloopError } from "../base/errors.ts";
import type { SecretKind, Secrets } from "../base/ports.ts";
import { abridge } from "../base/text/cut.ts";

const LINE_TOKENS_MAX = 120;

/** The key to send, if there is one. It is checked here, because the error for a bad header would quote it. */
export async function keyOf(
  authentication: Authentication,
  secrets: Secrets,
  kind: SecretKind,
): Promise<string | undefined> {
  if (authentication.kind !== "key") return undefined;
  const { key, isOptional } = authentication;
  const value =
    typeof key === "string" ? key : await (isOptional ? secrets.get(kind, key.secretName) : reveal(secrets, kind, key));
  if (value === undefined || /^[ -~]*$/.test(value.trim())) return value?.trim() || undefined;
  throw new WakeloopError(
    "E_SECRET_INVALID",
    "The key holds a line break or a character that no key has. Set it again.",
  );
}

export function bearer(key: string | undefined): Record<string, string> {
  return key === undefined ? {} : { authorization: `Bearer ${key}` };
}

/** A server's words as one short line. It may have quoted the key or the query back. */
export function safeLine(text: string, key = "", url?: URL): string {
  const hidden = (key.length >= 8 ? text.replaceAll(key, "[key]") : text).replaceAll(url?.search ?? "", "");
  return abridge(hidden.toWellFormed().replace(/\s+/g, " "), LINE_TOKENS_MAX);
}
