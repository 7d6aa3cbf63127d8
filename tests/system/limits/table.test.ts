import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { NESTING_MAX } from "../../../shared/base/text/nesting.ts";
import { UNPACKED_BYTES_MAX, WORD_BYTES_MAX } from "../../../shared/base/text/office/limits.ts";
import { STREAM_BYTES_MAX, TEXT_CHARS_MAX } from "../../../shared/base/text/pdf.ts";
import { DEPTH_MAX } from "../../../shared/channels/markdown/lex.ts";
import { CALLS_MAX } from "../../../shared/engine/calls.ts";
import { WAITING_CHARS_MAX, WAITING_MESSAGES_MAX, WAITING_SHARES_MAX } from "../../../shared/engine/flood.ts";
import { IMAGE_BYTES_MAX } from "../../../shared/engine/prompt/budget.ts";
import { ROUND_TOKENS_MAX } from "../../../shared/engine/read.ts";
import { SCRIPT_CALLS_MAX } from "../../../shared/engine/scripts.ts";
import { FILES_MAX } from "../../../shared/engine/stored-file.ts";
import { defineAgent } from "../../../shared/index.ts";
import { GIVEN_FILES_MAX } from "../../../shared/runtime/calls/binaries.ts";
import { OUTPUT_BYTES_MAX, OUTPUT_VALUES_MAX } from "../../../shared/runtime/calls/output.ts";
import { BODY_BYTES_MAX, BODY_VALUES_MAX } from "../../../shared/runtime/http/body.ts";
import { IMAGES_MAX } from "../../../shared/runtime/http/enclosures.ts";
import { EVENT_BYTES_MAX } from "../../../shared/runtime/http/events.ts";
import { PLAIN_BYTES_MAX } from "../../../shared/runtime/http/request.ts";
import { TEXT_CHARS_MAX as REMINDER_CHARS_MAX } from "../../../shared/runtime/schedules/schedules.ts";
import { ATTACHMENTS_MAX, FILE_BYTES_MAX } from "../../../shared/storage/files.ts";
import { CHECKOUT } from "../../support/folders.ts";

const { limits } = defineAgent({ name: "test" });

/** For each row of the table under this heading, the numbers in its second cell, with sizes in bytes. */
function numbersUnder(page, heading) {
  const text = readFileSync(join(CHECKOUT, page), "utf8");
  const [table] = /(^\|.*\n)+/m.exec(text.slice(text.indexOf(heading)));
  const numbersIn = (cell) =>
    [...cell.matchAll(/(\d[\d,]*)( MB)?/g)].map(([, digits, mb]) => digits.replaceAll(",", "") * (mb ? 2 ** 20 : 1));
  const rows = table.trim().split("\n").slice(2);
  return Object.fromEntries(
    rows.map((row) => row.split("|")).map(([, name, cell]) => [name.trim().replaceAll("`", ""), numbersIn(cell)]),
  );
}

test("the table of limits has the numbers that the code goes by", () => {
  expect(numbersUnder("docs/reference/limits.md", "# Limits")).toEqual({
    "A request's body": [BODY_BYTES_MAX],
    "Values in a JSON body": [BODY_VALUES_MAX],
    "A message on http": [PLAIN_BYTES_MAX],
    "An event for a trigger or a wait": [EVENT_BYTES_MAX],
    "Images on http": [IMAGES_MAX],
    "An attached file": [FILE_BYTES_MAX],
    "An attached image": [IMAGE_BYTES_MAX],
    Attachments: [ATTACHMENTS_MAX],
    "Files from a tool": [GIVEN_FILES_MAX, FILE_BYTES_MAX],
    "A session's files": [FILES_MAX],
    "A PDF, unpacked": [STREAM_BYTES_MAX, TEXT_CHARS_MAX],
    "An Office file, unpacked": [UNPACKED_BYTES_MAX, WORD_BYTES_MAX, TEXT_CHARS_MAX],
    "Nesting of JSON": [NESTING_MAX],
    "Nesting of Markdown": [DEPTH_MAX],
    "Tool calls": [CALLS_MAX],
    "Tool calls from code": [SCRIPT_CALLS_MAX],
    "A call's output": [OUTPUT_BYTES_MAX],
    "Chunks that a call yields": [OUTPUT_VALUES_MAX],
    "Output that is read at once": [ROUND_TOKENS_MAX],
    Reminders: [limits.remindersPerPerson, REMINDER_CHARS_MAX],
    "A sender's rate": [limits.messagesPerMinute],
    "Waiting messages": [WAITING_MESSAGES_MAX, WAITING_CHARS_MAX, WAITING_SHARES_MAX],
  });
});

test("every option of `limits` is documented with its default", () => {
  const defaults = Object.entries(limits).map(([name, value]) => [name, value === undefined ? [] : [value]]);
  expect(numbersUnder("docs/reference/agents.md", "## Limits")).toEqual(Object.fromEntries(defaults));
});
