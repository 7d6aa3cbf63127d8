import { parseHTML } from "linkedom";

/** No part can fail after a long scan, so the time is linear on any input. */
const MARKUP = /<!--.*?(?:-->|$)|<(script|style)\b.*?(?:<\/\1\s*>|$)|<(\/?[a-z][a-z\d]*|[!?])[^<>]*>?/gis;
const BLOCK = /^\/?(p|div|br|hr|li|dt|dd|tr|pre|h[1-6]|title|table|section|article|blockquote)$/i;
/** Each costs a parse. Even a Chinese page that is all entities has fewer. */
const ENTITIES_MAX = 20_000;

/** The last resort, which builds no tree and so reads a page of any size or depth. */
export function plainText(html: string): string {
  const escaped = html.replace(MARKUP, (_markup, _raw, name = "") => {
    if (/^h[1-6]$/i.test(name)) return `\n${"#".repeat(Number(name[1]))} `;
    return BLOCK.test(name) ? "\n" : /^\/t[dh]$/i.test(name) ? "\t" : "";
  });
  const { document } = parseHTML("<html></html>");
  const known = new Map<string, string>();
  const text = escaped.replace(/&(#\d{1,7}|#x[\da-f]{1,6}|[a-z]\w{1,31});/gi, (entity) => {
    if (known.size >= ENTITIES_MAX) return known.get(entity) ?? entity;
    const character =
      known.get(entity) ?? Object.assign(document.createElement("p"), { innerHTML: entity }).textContent;
    known.set(entity, character);
    return character;
  });
  const lines = text.split("\n").map((line) => line.trimEnd());
  return lines.filter(Boolean).join("\n");
}
