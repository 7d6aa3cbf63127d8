import { readFile } from "node:fs/promises";
import { initWasm, Resvg } from "@resvg/resvg-wasm";

export const FONT = "Arimo";
/** Twice the SVG's size, which keeps text sharp on a phone. */
const ZOOM = 2;
/** No font has it, so it shows how a missing character is drawn. */
const NO_CHARACTER = "\u{10fffd}";

// The build copies these files here from their packages. Lambda has no fonts.
const [latin, chinese] = await Promise.all([
  readFile(new URL("./assets/latin.ttf", import.meta.url)),
  readFile(new URL("./assets/chinese.woff2", import.meta.url)),
  initWasm(readFile(new URL("./assets/resvg.wasm", import.meta.url))),
]);

/** It throws if the fonts lack a character, which would be drawn as a box. */
export function pngOf(svg: string): Uint8Array {
  const foreign = [...new Set(svg.match(/[^\p{ASCII}\p{Default_Ignorable_Code_Point}]/gu))];
  const font = { fontBuffers: foreign.length > 0 ? [latin, chinese] : [latin], defaultFontFamily: FONT };
  const missing = foreign.length > 0 ? missingOf(foreign, font) : [];
  if (missing.length > 0)
    throw new Error(
      `The chart's fonts lack these characters: ${missing.slice(0, 20).join(" ")}. ` +
        "Write the labels in Latin, Greek, Cyrillic or simplified Chinese letters, with no emoji.",
    );
  const drawing = new Resvg(svg, { font, background: "white", fitTo: { mode: "zoom", value: ZOOM } });
  const image = drawing.render();
  const png = image.asPng();
  image.free();
  drawing.free();
  return png;
}

function missingOf(characters: string[], font: { fontBuffers: Uint8Array[] }): string[] {
  const texts = [NO_CHARACTER, ...characters].map((character, at) => `<g id="c${at}"><text>${character}</text></g>`);
  const drawing = new Resvg(`<svg xmlns="http://www.w3.org/2000/svg">${texts.join("")}</svg>`, { font });
  const outlines = [...drawing.toString().matchAll(/<g id="c(\d+)">\s*<g>\s*<path[^>]* d="([^"]*)"/g)];
  drawing.free();
  const [box, ...others] = outlines;
  return others.flatMap(([, at, outline]) => (outline === box?.[2] ? (characters[Number(at) - 1] ?? []) : []));
}
