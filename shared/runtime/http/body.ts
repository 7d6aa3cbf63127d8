import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parseOrUndefined } from "../../base/json.ts";
import { isTooDeep, NESTING_MAX } from "../../base/text/nesting.ts";
import { badRequest } from "./refusal.ts";

/** It stays within Lambda's 6 MB when it arrives in base64. */
export const BODY_BYTES_MAX = 4 * 1024 * 1024;

/** UTF-8, unless a byte order mark says otherwise. `decodeText` would bring the tables of every other encoding. */
export function textOfBody(body: Uint8Array): string {
  return legacyHookDecode(body);
}

export async function jsonOf(request: Request): Promise<unknown> {
  const text = textOfBody(new Uint8Array(await request.arrayBuffer()));
  checkNesting(text);
  const value = parseOrUndefined(text);
  if (value === undefined) throw badRequest("The body is not valid JSON. Send it as UTF-8.");
  return value;
}

/** Parsed, a body of nothing but brackets would take a hundred times its size. */
export function checkNesting(text: string): void {
  if (/^\s*[[{]/.test(text) && isTooDeep(text))
    throw badRequest(`The body is nested more than ${NESTING_MAX} levels deep. Send flatter JSON.`);
}
