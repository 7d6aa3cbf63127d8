// What can be said of an Office file without unpacking it. `step` loads this file, and none of the others here.

/** What the media types of Word, Excel and PowerPoint share. Which it is shows once the file is open. */
export const OFFICE_TYPE = "application/vnd.openxmlformats-officedocument";

export const DAMAGED = "it seems to be damaged, so please save it anew and send it again";
export const LOCKED = "it is protected by a password, so please send a copy without one";
const OTHER_FORMAT = "I cannot open its format, so please save it as .docx, .xlsx, .pptx or PDF and send that";

const ZIP = "504b0304";
/** The container of Office 97 to 2003, which later releases still use for an encrypted file. */
const COMPOUND_FILE = "d0cf11e0";
/** A zip ends in this record, before a comment of up to 64 KB. */
const ZIP_END = "PK\x05\x06";
const ZIP_END_BYTES_MAX = 22 + 65_535;

/** A zip holds the names of its parts as they are. */
export function isOffice(bytes: Buffer): boolean {
  if (bytes.toString("hex", 0, 4) !== ZIP || !bytes.subarray(-ZIP_END_BYTES_MAX).includes(ZIP_END)) return false;
  return ["word/document", "xl/workbook.xml", "ppt/presentation.xml"].some((part) => bytes.includes(part));
}

/** Why a document that is not `isOffice` cannot be read, in words for the person. Nothing for any other file. */
export function officeProblem(name: string, bytes: Buffer): string | undefined {
  if (bytes.toString("hex", 0, 4) === COMPOUND_FILE)
    return bytes.includes("EncryptedPackage", 0, "utf16le") ? LOCKED : OTHER_FORMAT;
  if (/\.(od[tsp]|xlsb|pages|numbers)$/i.test(name)) return OTHER_FORMAT;
  return /\.(docx?|xlsx?|pptx?|pdf)$/i.test(name) ? DAMAGED : undefined;
}
