import { decodeText } from "../../base/text/decode.ts";
import { isTooDeep, NESTING_MAX } from "../../base/text/nesting.ts";
import { badRequest } from "./refusal.ts";

/** It stays within Lambda's 6 MB when it arrives in base64. */
export const BODY_BYTES_MAX = 4 * 1024 * 1024;

/** Parsed, a body of nothing but brackets would take a hundred times its size. */
export function checkNesting(body: Uint8Array): void {
  const text = decodeText(body);
  if (/^\s*[[{]/.test(text) && isTooDeep(text))
    throw badRequest(`The body is nested more than ${NESTING_MAX} levels deep. Send flatter JSON.`);
}
