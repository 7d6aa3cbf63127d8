import { anAllow, BUILT_IN, type Channel, channel, type PlatformOptions } from "../agent/channel.ts";
import { aWebAddress } from "../agent/model-options.ts";
import { aSecret, type Secret } from "../agent/secret.ts";
import { checkOptions, optional, type Rule } from "../base/options.ts";

/** What becomes of each of a platform's own options: a secret of one half, or a setting that must pass a rule. */
type Uses<Options> = Record<Exclude<keyof Options, keyof PlatformOptions>, "receiver" | "courier" | Rule>;

/** A channel that comes with Wakeloop. Its halves are `receiver.ts` and `courier.ts` in the folder of its name. */
export function platform<Options extends PlatformOptions>(
  name: string,
  usualApiUrl: string,
  given: Options,
  uses: Uses<Options>,
): Channel {
  const entries = Object.entries<"receiver" | "courier" | Rule>(uses);
  const rules = Object.fromEntries(entries.map(([key, use]) => [key, typeof use === "string" ? aSecret : use]));
  checkOptions<PlatformOptions>(name, given, { ...rules, allow: anAllow, apiUrl: optional(aWebAddress) });

  const pick = <Value>(wanted: (use: unknown) => boolean): Record<string, Value> =>
    Object.fromEntries(
      entries.filter(([, use]) => wanted(use)).map(([key]) => [key, given[key as keyof Options] as Value]),
    );
  return channel({
    name,
    module: BUILT_IN + name,
    secrets: { receiver: pick<Secret>((use) => use === "receiver"), courier: pick<Secret>((use) => use === "courier") },
    options: { ...pick((use) => typeof use === "object"), apiUrl: (given.apiUrl ?? usualApiUrl).replace(/\/+$/, "") },
    allow: given.allow,
  });
}
