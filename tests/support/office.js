// Builds small Word, Excel and PowerPoint files. It is JavaScript so that processes with no test runner can load it.
import { crc32, deflateRawSync } from "node:zlib";

const STANDARD = "http://schemas.openxmlformats.org";
const RELATIONS = `${STANDARD}/officeDocument/2006/relationships`;
const WORD = `xmlns:w="${STANDARD}/wordprocessingml/2006/main" xmlns:r="${RELATIONS}"`;
const SLIDES = `xmlns:p="${STANDARD}/presentationml/2006/main" xmlns:a="${STANDARD}/drawingml/2006/main" xmlns:r="${RELATIONS}"`;

/** A part is its text, or `{ packed, size, checksum }` to say what one likes of it. */
export function zipOf(parts) {
  const [files, directory] = [[], []];
  let offset = 0;
  for (const [path, part] of Object.entries(parts)) {
    const {
      packed = deflateRawSync(part),
      size = Buffer.byteLength(part),
      checksum = part.packed ? 0 : crc32(part),
    } = part;
    const shared = [short(20, 0, 8, 0, 33), long(checksum, packed.length, size), short(path.length, 0)];
    const file = Buffer.concat([long(0x04034b50), ...shared, Buffer.from(path), packed]);
    directory.push(long(0x02014b50), short(20), ...shared, short(0, 0, 0), long(0, offset), Buffer.from(path));
    files.push(file);
    offset += file.length;
  }
  const listed = Buffer.concat(directory);
  const end = [long(0x06054b50), short(0, 0, files.length, files.length), long(listed.length, offset), short(0)];
  return Buffer.concat([...files, listed, ...end]);
}

const short = (...numbers) => Buffer.from(Uint16Array.from(numbers).buffer);
const long = (...numbers) => Buffer.from(Uint32Array.from(numbers).buffer);

/** From `[type, target]`. A relation's id is its target. */
export function relations(...pairs) {
  const each = pairs.map(([type, to]) => `<Relationship Id="${to}" Type="${RELATIONS}/${type}" Target="${to}"/>`);
  return `<Relationships xmlns="${STANDARD}/package/2006/relationships">${each.join("")}</Relationships>`;
}

const officeFile = (main, parts) => zipOf({ "_rels/.rels": relations(["officeDocument", main]), ...parts });

export const run = (text) => `<w:r><w:t xml:space="preserve">${text}</w:t></w:r>`;
export const paragraph = (text, properties = "") => `<w:p><w:pPr>${properties}</w:pPr>${run(text)}</w:p>`;
export const wordPart = (name, xml) => `<w:${name} ${WORD}>${xml}</w:${name}>`;

/** A Word document of these paragraphs. */
export const docxWith = (...lines) => docxOf(lines.map((line) => paragraph(line)).join(""));

export function docxOf(body, parts) {
  return officeFile("word/document.xml", {
    "word/document.xml": wordPart("document", `<w:body>${body}</w:body>`),
    ...parts,
  });
}

/** `sheets` has each sheet's rows by its name, as XML. Style N has the Nth of `formats`: a pattern, or a built-in id. */
export function xlsxOf(sheets, { strings = [], formats = [], is1904 = false, parts } = {}) {
  const names = Object.keys(sheets);
  const listed = names.map(
    (name, index) => `<sheet name="${name}" r:id="${index}.xml"${name === "Hidden" ? ' state="hidden"' : ""}/>`,
  );
  const idOf = (format, index) => (typeof format === "number" ? format : 164 + index);
  const patterns = formats.map((format, index) => `<numFmt numFmtId="${164 + index}" formatCode='${format}'/>`);
  const styles = [0, ...formats.map(idOf)].map((id) => `<xf numFmtId="${id}"/>`);
  return officeFile("xl/workbook.xml", {
    "xl/workbook.xml": `<workbook xmlns:r="${RELATIONS}"><workbookPr date1904="${is1904}"/><sheets>${listed.join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": relations(
      ["sharedStrings", "/xl/sharedStrings.xml"],
      ["styles", "styles.xml"],
      ...names.map((_, index) => ["worksheet", `${index}.xml`]),
    ),
    "xl/sharedStrings.xml": `<sst>${strings.map((string) => `<si>${string}</si>`).join("")}</sst>`,
    "xl/styles.xml": `<styleSheet><numFmts>${patterns.join("")}</numFmts><cellXfs>${styles.join("")}</cellXfs></styleSheet>`,
    ...Object.fromEntries(
      names.map((name, index) => [`xl/${index}.xml`, `<worksheet><sheetData>${sheets[name]}</sheetData></worksheet>`]),
    ),
    ...parts,
  });
}

export const shape = (text) => `<p:sp><p:txBody><a:p><a:r><a:t>${text}</a:t></a:r></a:p></p:txBody></p:sp>`;

/** Each slide is `{ shapes, notes, chart, isHidden }`. Their parts are numbered backwards, as after a reordering. */
export function pptxOf(...slides) {
  const names = slides.map((_, index) => `slide${slides.length - index}.xml`);
  const parts = slides.flatMap(({ shapes, notes = "", chart = "", isHidden }, index) => [
    [`ppt/slides/${names[index]}`, `<p:sld ${SLIDES} show="${isHidden ? 0 : 1}">${shapes}</p:sld>`],
    [
      `ppt/slides/_rels/${names[index]}.rels`,
      relations(["notesSlide", `../notes${index}.xml`], ["chart", `../chart${index}.xml`]),
    ],
    [`ppt/notes${index}.xml`, `<p:notes ${SLIDES}>${notes}</p:notes>`],
    [`ppt/chart${index}.xml`, `<chartSpace><chart>${chart}</chart></chartSpace>`],
  ]);
  const listed = names.map((name, index) => `<p:sldId id="${256 + index}" r:id="slides/${name}"/>`);
  return officeFile("ppt/presentation.xml", {
    "ppt/presentation.xml": `<p:presentation ${SLIDES}><p:sldIdLst>${listed.join("")}</p:sldIdLst><section><sldId id="256"/></section></p:presentation>`,
    "ppt/_rels/presentation.xml.rels": relations(...names.map((name) => ["slide", `slides/${name}`]).reverse()),
    ...Object.fromEntries(parts),
  });
}
