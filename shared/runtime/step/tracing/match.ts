import type { Leaf } from "../../../base/field-paths.ts";
import { wholeIn } from "../../../base/text/whole-value.ts";
import type { Source } from "../../../engine/provenance/source.ts";
import { isNamed } from "./naming.ts";

// Whether one source holds one value. A short value is in any text by chance, so there it must also be called by its name.

const SHORT = /^(-?\d{1,4}(\.\d{1,2})?|.{1,2}|true|false)$/su;
/** These stand beside any name, and may mean everything to a tool. */
const SWEEPING = /^([^\p{L}\p{N}]+|all|any|and|for|not|the|yes|you)$/iu;
const ADDRESS = /^(https?:\/\/)?((?:[\w-]+\.)+[a-z]{2,}(?::\d+)?(?:[/?]\S*?)??)\/?$/i;
const PATH = /^(?:\.\/)?([\w-][\w./-]*?)\/?$/;

/** Two characters make a name in Chinese. */
export function isShort(value: Leaf["value"]): boolean {
  const text = String(value);
  return SWEEPING.test(text) || (SHORT.test(text) && !/^\p{sc=Han}{2}$/u.test(text));
}

/** `tool` is the one that is to be given the value. */
export function holds(source: Pick<Source, "sort" | "tool">, text: string, leaf: Leaf, tool: string): boolean {
  const wanted = String(leaf.value);
  if (!isShort(wanted)) return formsOf(wanted).some((form) => !wholeIn(text, form).next().done);
  if (source.sort === "typed" && text.trim() === wanted) return true;
  if (SWEEPING.test(wanted)) return false;
  for (const place of wholeIn(text, wanted)) if (isNamed(source, place, leaf.field, tool)) return true;
  return false;
}

/** What a model makes of a value as people write it. An address that was given as https does not become http. */
function formsOf(value: string): string[] {
  if (value.length >= 8192) return [value];
  const [[, scheme, bare], [, path]] = [ADDRESS.exec(value) ?? [], PATH.exec(value) ?? []];
  const schemes = scheme?.toLowerCase() === "http://" ? ["", "http://"] : ["", "http://", "https://"];
  const addresses = bare ? [...schemes.map((each) => each + bare), bare.charAt(0).toUpperCase() + bare.slice(1)] : [];
  const paths = path !== undefined && /[./]/.test(value) ? [path, `./${path}`] : [];
  const unmarked = value.replace(/^[@#](?=[\w.-]+$)/, "").replace(/(?<= \p{L}{1,40})\.$/u, "");
  const others = [...[...addresses, ...paths].flatMap((form) => [form, `${form}/`]), unmarked];
  return [...new Set([value, ...others.filter((form) => !isShort(form))])];
}
