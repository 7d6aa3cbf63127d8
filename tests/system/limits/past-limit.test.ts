import { expect, test } from "vitest";
import { startNode } from "../../support/processes.ts";

const CAP_MB = 256;
/** V8 sizes its heap by the machine unless it is told, and is in no hurry to collect on a large one. */
const NODE_OPTIONS = "--max-old-space-size=160 --max-semi-space-size=8";

const TOO_DEEP = "nested more than 128 levels deep";
const TOO_MANY = /^413 .*E_BODY_TOO_LARGE.*500,000 JSON values/;
const TOO_PACKED = /file: .*must be split/;

test.each([
  ["an http body", /^413 .*E_BODY_TOO_LARGE.*4,194,304/],
  ["a platform's body", /^413 .*E_BODY_TOO_LARGE.*4,194,304/],
  ["a message", /^413 .*E_BODY_TOO_LARGE.*1,048,576/],
  ["a body of a million objects", TOO_MANY],
  ["a platform's body of a million objects", TOO_MANY],
  ["a nested http body", new RegExp(`^400 .*${TOO_DEEP}`)],
  ["a nested platform body", new RegExp(`^400 .*${TOO_DEEP}`)],
  ["nested arguments", `${TOO_DEEP}. Nothing ran`],
  ["a nested state value", `${TOO_DEEP}. Flatten it`],
  ["a state value deeper than the stack", `${TOO_DEEP}. Flatten it`],
  ["nested Markdown", "30 of 30 keep their text"],
  ["an attachment", "too large: I take files of up to 20 MB"],
  ["a PDF that unpacks to 400 MB", TOO_PACKED],
  ["a PDF that is packed twice", TOO_PACKED],
  ["a PDF of many large streams", TOO_PACKED],
  ["a document that unpacks to 400 MB", TOO_PACKED],
  ["a sheet of 400 MB that says 1 MB", /file: .*damaged/],
  ["a sheet of one long string, a million times", TOO_PACKED],
  ["a sheet with a row of two million cells", TOO_PACKED],
  ["a tool's output", /^E_TOOL_LIMIT: .*256 MB/],
  ["a tool's chunks", /^E_TOOL_LIMIT: .*1,000,000 values/],
  ["waiting text", /^E_BACKLOG: .*\nStopped\.$/],
  ["schedules", /E_SCHEDULE: .*20 reminders.*limits\.remindersPerPerson/],
  ["a sender's rate", /^E_RATE_LIMIT: .*300 messages.*limits\.messagesPerMinute/],
])(`%s: past the limit comes a clear answer, within ${CAP_MB} MB`, async (name, expected) => {
  const { code, stdout, stderr } = await startNode("tests/system/limits/past-limit.js", [name], {
    env: { NODE_OPTIONS },
  }).ended;
  expect(code, stderr).toBe(0);
  const { said, cpuMs, peakMb } = JSON.parse(stdout);
  console.log(`${name}: ${Math.round(cpuMs)} ms of CPU, ${Math.round(peakMb)} MB`);
  expect(said).toMatch(expected);
  expect(peakMb).toBeLessThan(CAP_MB);
});
