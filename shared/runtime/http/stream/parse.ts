import * as z from "zod/mini";
import { parseFiles, parseImages } from "../enclosures.ts";
import { badRequest } from "../refusal.ts";
import { NAME_CHARS_MAX } from "../request.ts";
import { checkSaid, type Said } from "./chat.ts";

/** How many of the person's messages at the end of a history are taken, as when earlier ones failed to go. */
const TRAILING_MAX = 20;

export const Id = z.string().check(z.minLength(1), z.maxLength(NAME_CHARS_MAX));

/** Otherwise zod would keep an issue for each of a million bad entries, and the function would run out of memory. */
const TO_FIRST_ISSUE: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: true };

/** `example` shows a body that would do. */
export function parseBody<T>(schema: z.ZodMiniType<T>, body: unknown, example: string): T {
  const { data, error } = schema.safeParse(body, TO_FIRST_ISSUE);
  if (error === undefined) return data;
  const path = error.issues[0]?.path.join(".").slice(0, 100);
  throw badRequest(
    `${path ? `"${path}" is missing or not valid` : "The body is not an object"}. Send such as ${example}.`,
  );
}

/** The person's messages after the last of anyone else's. */
export function trailing<Message extends { role: string }>(messages: Message[]): Message[] {
  const own = messages.slice(messages.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1);
  return own.filter(({ role }) => role === "user").slice(-TRAILING_MAX);
}

/** One piece of a message: words, an image or a file as a data URL, or a kind that cannot be read. */
export type Content =
  { text: string } | { image: unknown } | { file: { name: unknown; data: unknown } } | { other: string };

export function wordsIn(contents: Content[]): string {
  return contents.flatMap((content) => ("text" in content ? content.text : [])).join("\n\n");
}

export function saidOf(id: string, contents: Content[]): Said {
  const other = contents.find((content) => "other" in content);
  if (other)
    throw badRequest(
      `A part of the kind ${JSON.stringify(other.other.slice(0, 40))} cannot be read. Send text, images and files.`,
    );
  const images = parseImages(contents.flatMap((content) => ("image" in content ? [content.image] : [])));
  const given = contents.flatMap((content) => ("file" in content ? content.file : []));
  const files = parseFiles(given.map(({ name, data }) => ({ name: name || "file", data })));
  return { id: id.toWellFormed(), text: wordsIn(contents), images, files };
}

/** A client keeps a message that was refused, and brings it again with each later one. So only the last can be refused. */
export function readable<Message>(own: Message[], contentsOf: (message: Message) => Content[]): Message[] {
  return own.filter((message) => {
    if (message === own.at(-1)) return true;
    try {
      checkSaid(saidOf("", contentsOf(message)));
      return true;
    } catch {
      return false;
    }
  });
}
