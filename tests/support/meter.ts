import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./folders.ts";

/** Prose that deflates as real text does. */
const PROSE = readFileSync(join(CHECKOUT, "LICENSE"), "utf8").replace(/\s+/g, " ");

/** One question, one 1 KB tool result, and a 400-character answer. */
export const REFERENCE_TURN = {
  question: PROSE.slice(60, 140),
  result: PROSE.slice(0, 1000),
  answer: [...PROSE.slice(-400).toLowerCase().split(" ")].reverse().join(" "),
};

/** As DynamoDB counts it: the names of the attributes too. */
export function bytesOf({ pk, sk, attempt, body, expiresAtSeconds }) {
  const value = "blob" in body ? body.blob.length : body.length;
  return Buffer.byteLength(`pk${pk}sk${sk}attempt${attempt}formatbody`) + 2 + value + (expiresAtSeconds ? 15 : 0);
}
