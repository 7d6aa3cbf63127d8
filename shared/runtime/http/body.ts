import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parseOrUndefined } from "../../base/json.ts";
import { count } from "../../base/text/cut.ts";
import { NESTING_MAX, shapeOf } from "../../base/text/nesting.ts";
import { badRequest, Refusal } from "./refusal.ts";

/** It stays within Lambda's 6 MB when it arrives in base64. */
export const BODY_BYTES_MAX = 4 * 1024 * 1024;
/** A full body of a platform's events or of a chat's history has far fewer. */
export const BODY_VALUES_MAX = 500_000;

/** UTF-8, unless a byte order mark says otherwise. `decodeText` would bring the tables of every other encoding. */
export function textOfBody(body: Uint8Array): string {
  return legacyHookDecode(body);
}

export async function jsonOf(request: Request): Promise<unknown> {
  const text = textOfBody(new Uint8Array(await request.arrayBuffer()));
  checkShape(text);
  const value = parseOrUndefined(text);
  if (value === undefined) throw badRequest("The body is not valid JSON. Send it as UTF-8.");
  return value;
}

/** Parsed, a body of nothing but brackets would take a hundred times its size. */
export function checkShape(text: string): void {
  if (!/^\s*[[{]/.test(text)) return;
  const { isTooDeep, values } = shapeOf(text);
  if (isTooDeep) throw badRequest(`The body is nested more than ${NESTING_MAX} levels deep. Send flatter JSON.`);
  if (values > BODY_VALUES_MAX)
    throw new Refusal(413, "E_BODY_TOO_LARGE", `The body has over ${count(BODY_VALUES_MAX, "JSON value")}. Send less.`);
}
