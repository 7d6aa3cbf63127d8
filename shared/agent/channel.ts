import { brand } from "../base/brand.ts";
import * as is from "../base/options.ts";
import { isSecret, type Secret } from "./secret.ts";

/** Who may talk besides `people`: a list of ids, everyone in a workspace, or anyone. */
export type Allow = readonly string[] | { workspace: string | readonly string[] } | "anyone";

type Secrets = Readonly<Record<string, Secret>>;

export interface ChannelOptions {
  /** Begins its sessions' names and its people's ids, and ends its address: `/webhooks/NAME`. */
  name: string;
  /** A file that exports `receiver` and `courier`, relative to the agent's file. */
  module: string;
  /** Each function can read only those of its own half. */
  secrets?: { receiver?: Secrets; courier?: Secrets };
  /** Plain JSON, given to both halves. */
  options?: Readonly<Record<string, unknown>>;
  allow?: Allow;
}

/** A way for people to reach an agent. It is plain data: its code is bundled into the functions that need it. */
export interface Channel {
  readonly name: string;
  /** @internal Absent for `http`, which is part of `webhook` and sends nothing. */
  readonly module?: string;
  /** @internal */
  readonly secrets: { receiver: Secrets; courier: Secrets };
  /** @internal */
  readonly options: Readonly<Record<string, unknown>>;
  /** @internal */
  readonly allow?: Allow;
}

export interface PlatformOptions {
  allow?: Allow;
  /** Where the platform's API is, if not in its usual place. */
  apiUrl?: string;
}

/** Begins the `module` of a channel that comes with Wakeloop. */
export const BUILT_IN = "wakeloop:";

const isTexts = is.listOf(is.someText.test, "").test;
const someSecrets = is.optional(is.recordOf(isSecret, 'an object such as { token: secret("NAME") }'));

export const anAllow = is.optional({
  expected: 'a list of ids as strings, { workspace: "ID" }, or "anyone"',
  test: (value) =>
    value === "anyone" ||
    isTexts(value) ||
    (is.isRecord(value) && Object.keys(value).length === 1 && isTexts([value.workspace].flat())),
});

/** A channel of your own. */
export function channel(given: ChannelOptions): Channel {
  is.checkOptions("channel", given, {
    name: is.matching(/^(?!http$)[a-z][a-z0-9-]{0,31}$/, 'up to 32 small letters, digits and "-", and not "http"'),
    module: is.matching(/\S/, 'the path of a file, such as "./my-channel.ts"'),
    secrets: is.optional(is.anObject),
    options: is.optional({ expected: "an object of plain JSON values", test: isPlainJson }),
    allow: anAllow,
  });
  const { secrets = {}, options = {}, ...rest } = given;
  is.checkOptions("channel, secrets", secrets, { receiver: someSecrets, courier: someSecrets });
  return brand("channel", {
    ...rest,
    options,
    secrets: { receiver: secrets.receiver ?? {}, courier: secrets.courier ?? {} },
  });
}

function isPlainJson(value: unknown): boolean {
  const isPlain = (field: unknown): boolean =>
    typeof field === "object" && field !== null
      ? [Object.prototype, Array.prototype].includes(Object.getPrototypeOf(field)) &&
        !isSecret(field) &&
        Object.values(field).every(isPlain)
      : !["function", "symbol", "bigint"].includes(typeof field);
  return is.isRecord(value) && isPlain(value);
}
