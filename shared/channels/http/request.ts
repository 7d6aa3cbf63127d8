import { isRecord } from "../../agent/options.ts";
import type { Ports } from "../../ports.ts";
import { type Message, textMessage } from "../../session/input.ts";
import { Refusal } from "../refusal.ts";

export const BODY_BYTES_MAX = 1024 * 1024;
const NAME_CHARS_MAX = 1024;

export interface Post {
  text: string;
  id?: string;
  user?: string;
}

export function parsePost(body: string): Post {
  const value = parseJson(body);
  if (!isRecord(value)) throw badRequest('The body must be a JSON object, such as {"text": "Hello"}.');
  const { text, id, user } = value;
  if (typeof text !== "string") throw badRequest('"text" must be a string, as in {"text": "Hello"}.');
  if (text.trim() === "") throw badRequest('"text" is empty. Give the agent something to read.');
  return {
    text,
    id: id === undefined || id === null ? undefined : checkName('"id"', id),
    user: user === undefined || user === null ? undefined : checkName('"user"', user),
  };
}

export function httpMessage(
  { text, id, user = "" }: Post,
  { clock, randomId }: Pick<Ports, "clock" | "randomId">,
): Message {
  return {
    ...textMessage(id ?? `message_${randomId()}`, text, clock.now()),
    sender: { id: `http:${user}` },
    replyTo: null,
    hops: 0,
  };
}

export function checkName(what: string, value: unknown): string {
  if (typeof value === "string" && value !== "" && value.length <= NAME_CHARS_MAX) return value.toWellFormed();
  throw badRequest(`${what} must be a string of 1 to ${NAME_CHARS_MAX} characters.`);
}

export function badRequest(problem: string): Refusal {
  return new Refusal(400, "E_BAD_REQUEST", problem);
}

function parseJson(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    throw badRequest('The body is not valid JSON. Send UTF-8 such as {"text": "Hello"}.');
  }
}
