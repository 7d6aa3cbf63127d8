/** A shorter value would turn up in ordinary text by chance. */
const SECRET_CHARS_MIN = 8;

type Secrets = Readonly<Record<string, string>>;

/** An error's text without the secrets' values, also as a URL or JSON would spell them. */
export function conceal(text: string, secrets: Secrets, charsMin = 1): string {
  const values = Object.values(secrets).filter((value) => value.length >= charsMin);
  const spellings = values.flatMap((value) => [
    value,
    encodeURIComponent(value.toWellFormed()),
    JSON.stringify(value).slice(1, -1),
  ]);
  // The longest first, since one secret may hold another.
  return [...new Set(spellings)]
    .sort((a, b) => b.length - a.length)
    .reduce((rest, spelling) => rest.replaceAll(spelling, "[secret]"), text);
}

/** The same for a result, which must not be spoilt on a guess. */
export function concealInResult(text: string, secrets: Secrets): string {
  return conceal(text, secrets, SECRET_CHARS_MIN);
}
