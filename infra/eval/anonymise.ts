import type { People } from "../../shared/agent/people.ts";
import { isRecord } from "../../shared/base/options.ts";
import { concealInResult } from "../../shared/base/text/conceal.ts";
import type { Sender } from "../../shared/engine/input.ts";

/** The claims of a token that say who someone is, and not what they may do. */
const IDENTIFYING = /^(sub|e-?mail|phone(_number)?|upn|oid|sid|nickname|(\w+[_:])?(user)?name|user_?id)$/i;
/** A shorter id would turn up in ordinary text, so it is replaced only where it is a whole value. */
const ID_CHARS_MIN = 3;

/**
 * Replaces secrets, and each id or name of these people with `person-1`, `person-2` and so on, in the order of
 * `senders`. It goes through a JSON value and its keys.
 */
export function anonymiser(
  people: People,
  senders: readonly Sender[],
  secrets: Record<string, string>,
): <T>(value: T) => T {
  const listed = Object.entries(people).map(([name, { ids, claims }]) => ({ name, ids, claims }));
  const everyone = [
    ...senders.map(({ id, name, claims = "{}" }) => {
      const entry = listed.find(({ ids }) => ids.includes(id));
      return {
        names: [name, entry?.name],
        ids: entry?.ids ?? [id],
        claims: { ...JSON.parse(claims), ...entry?.claims },
      };
    }),
    ...listed.map(({ name, ids, claims = {} }) => ({ names: [name], ids, claims })),
  ];
  const [aliases, numbers] = [new Map<string, string>(), new Map<unknown, number>()];
  for (const { names, ids, claims } of everyone) {
    const number = numbers.get(ids[0]) ?? numbers.size + 1;
    numbers.set(ids[0], number);
    const own = Object.entries(claims).flatMap(([key, value]) => (IDENTIFYING.test(key) ? String(value) : []));
    const whole = ids.filter((id) => !id.endsWith(":"));
    for (const word of [
      ...whole,
      ...whole.map((id) => id.slice(id.indexOf(":") + 1)),
      ...names,
      ...(names[0]?.split(" ") ?? []),
      ...own,
    ]) {
      if (!word || aliases.has(word.toLowerCase())) continue;
      aliases.set(word.toLowerCase(), /.@./.test(word) ? `person-${number}@example.com` : `person-${number}`);
    }
  }
  const words = [...aliases.keys()]
    .filter(({ length }) => length >= ID_CHARS_MIN)
    .sort((a, b) => b.length - a.length)
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  // In JSON that is kept as text, a word may follow an escaped line end.
  const pattern = new RegExp(`(?:(?<![a-z0-9])|(?<=\\\\[nrt]))(?:${words.join("|") || "(?!)"})(?![a-z0-9])`, "gi");
  const inText = (text: string): string =>
    concealInResult(text, secrets).replace(pattern, (word) => aliases.get(word.toLowerCase()) ?? "person");

  const walk = (value: unknown): unknown => {
    if (typeof value === "string") return aliases.get(value) ?? inText(value);
    if (typeof value === "number" && String(value).length >= ID_CHARS_MIN) return aliases.get(String(value)) ?? value;
    if (Array.isArray(value)) return value.map(walk);
    return isRecord(value)
      ? Object.fromEntries(Object.entries(value).map(([key, each]) => [inText(key), walk(each)]))
      : value;
  };
  return <T>(value: T) => walk(value) as T;
}
