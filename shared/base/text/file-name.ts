const NAME_CHARS_MAX = 200;
const EXTENSION = /(?<=.)\.[^.\s]{1,16}$/s;
/** Controls, and the marks that make "exe.csv" read as another name. */
const UNSEEN = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu;

/** A name as it was given, without any folder and with nothing in it that could mislead. It may be empty. */
export function fileName(given: string): string {
  const last = given.slice(Math.max(given.lastIndexOf("/"), given.lastIndexOf("\\")) + 1);
  const name = last.replace(UNSEEN, " ").trim();
  const [extension = ""] = EXTENSION.exec(name.slice(-20)) ?? [];
  const short = name.length > NAME_CHARS_MAX ? name.slice(0, NAME_CHARS_MAX - extension.length) + extension : name;
  return /^\.*$/.test(short) ? "" : short.toWellFormed();
}

export function hasExtension(name: string): boolean {
  return EXTENSION.test(name);
}

/** As in "costs (1).csv", with the first number that is free. */
export function numbered(name: string, taken: { has(name: string): boolean }): string {
  const at = EXTENSION.exec(name)?.index ?? name.length;
  for (let number = 1; ; number++) {
    const candidate = `${name.slice(0, at)} (${number})${name.slice(at)}`;
    if (!taken.has(candidate)) return candidate;
  }
}
