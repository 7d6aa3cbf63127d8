import { read } from "../../base/text/office/read.ts";
import type { Outline } from "./outline.ts";

const HEADING = /^(#{1,9}) (.*)/;
const SLIDE = /^\[(Slide \d+)(, hidden)?\]$/;
const SHEET = /^\[Sheet "(.*)"(, hidden)?\. Each row/;
/** What the reader says of its own work, which would match every search for a picture. */
const REMARK = /^\[(Not shown: |The numbers of list items |Picture\]$)/;
const COMMENT = /^\[(\^c\d+\]: A comment by |Comment on [A-Z]+\d+\] )/;
const COMMENT_MARK = /\[\^c\d+\]/g;

/** By Word's headings, or by slide or sheet. Reviewers' comments, hidden slides and hidden sheets are left out. */
export async function readOffice(bytes: Uint8Array, outline: Outline): Promise<void> {
  const lines = (await read(bytes)).split("\n");
  let [rows, isHidden]: [string[], boolean] = [[], false];
  for (const [at, given] of [...lines, ""].entries()) {
    const line = given.replace(COMMENT_MARK, "");
    if (line.startsWith("|")) {
      if (!isHidden) rows.push(line);
      continue;
    }
    outline.table(rows);
    rows = [];
    const [, part, hidden] = SLIDE.exec(line) ?? SHEET.exec(line) ?? [];
    const [, hashes, title = ""] = HEADING.exec(line) ?? [];
    // Comments come last in a document or a sheet, and may have several lines.
    isHidden = part === undefined ? isHidden || COMMENT.test(given) : hidden !== undefined;
    if (isHidden || REMARK.test(line)) continue;
    if (part !== undefined) outline.heading(1, [part, SLIDE.test(line) && lines[at + 1]].filter(Boolean).join(": "));
    else if (hashes !== undefined) outline.heading(hashes.length, title);
    else outline.paragraph(line);
  }
}
