import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const LENGTHS = { question: 80, result: 1000, answer: 400 };
/** With room for each slice to begin at a word. */
const TURN_CHARS = 1600;

/** The paragraphs of the CDK's manuals, each once: nearly a megabyte of English, which the lock file keeps the same. */
function readProse() {
  const root = dirname(createRequire(import.meta.url).resolve("aws-cdk-lib/package.json"));
  const manuals = readdirSync(root, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && readdirSync(join(root, entry.name)).includes("README.md"))
    .map(({ name }) => name)
    .sort()
    .map((name) => readFileSync(join(root, name, "README.md"), "utf8"));
  const paragraphs = manuals
    .flatMap((manual) => manual.replace(/```.*?```/gs, "").split(/\n\s*\n/))
    .map((text) =>
      text
        .replace(/\]\([^)]*\)|[[\]`*]/g, "")
        .replace(/\s+/g, " ")
        .trim(),
    )
    .filter((text) => /^[A-Z][ -~]{60,}$/.test(text) && !/https?:|[|<>]/.test(text));
  return [...new Set(paragraphs)].join(" ");
}

export const PROSE = readProse();

/** It has no space at either end, which a contestant might trim. */
export function sliceAt(position, length) {
  let offset = position % (PROSE.length - length - TURN_CHARS);
  while (PROSE[offset - 1] !== " " || PROSE[offset + length - 1] === " ") offset += 1;
  return { offset, text: PROSE.slice(offset, offset + length) };
}

/** One question, one `lookup` and one answer. The same number gives every contestant the same texts. */
export function referenceTurn(number) {
  const question = sliceAt(number * TURN_CHARS, LENGTHS.question);
  const result = sliceAt(question.offset + LENGTHS.question, LENGTHS.result);
  const answer = sliceAt(result.offset + LENGTHS.result, LENGTHS.answer);
  return {
    question: question.text,
    call: { name: "lookup", input: { entry: result.offset } },
    result: result.text,
    answer: answer.text,
  };
}
