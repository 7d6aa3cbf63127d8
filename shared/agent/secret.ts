import { brand, hasBrand } from "../base/brand.ts";
import { WakeloopError } from "../base/errors.ts";
import { badOption, type Rule } from "../base/options.ts";
import type { SecretKind, Secrets } from "../base/ports.ts";

/** The name of a secret, never its value. */
export interface Secret {
  readonly secretName: string;
}

/** Refers to a secret: the environment or `.env` on your machine, and Parameter Store on AWS. */
export function secret(name: string): Secret {
  if (typeof name !== "string" || !/^[A-Za-z_]\w{0,127}$/.test(name)) {
    throw badOption("secret", 'it takes the name of a variable, as in secret("API_TOKEN"), not its value.');
  }
  return brand("secret", { secretName: name });
}

export function isSecret(value: unknown): value is Secret {
  return hasBrand("secret", value);
}

export const aSecret: Rule = { expected: 'secret("NAME"), with the value in that variable', test: isSecret };

export function missingSecret(names: readonly string[], hint = ""): WakeloopError {
  const [verb, them, command] = names.length === 1 ? ["is", "it", `set ${names[0]}`] : ["are", "them", "push"];
  return new WakeloopError(
    "E_SECRET_MISSING",
    `${names.join(" and ")} ${verb} not set. Add ${them} to .env or the environment, or for AWS run "wakeloop secrets ${command}" with its --stage.${hint}`,
  );
}

export async function reveal(secrets: Secrets, kind: SecretKind, { secretName }: Secret): Promise<string> {
  const value = await secrets.get(kind, secretName);
  if (value === undefined) throw missingSecret([secretName]);
  return value;
}

export async function revealAll(
  secrets: Secrets,
  kind: SecretKind,
  declared: Readonly<Record<string, Secret>>,
): Promise<Record<string, string>> {
  const pairs = Object.entries(declared).map(async ([key, value]) => [key, await reveal(secrets, kind, value)]);
  return Object.fromEntries(await Promise.all(pairs));
}
