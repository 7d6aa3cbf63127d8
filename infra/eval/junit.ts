import { sum } from "../../shared/base/text/tokens.ts";
import type { Run } from "./run-case.ts";
import type { CaseReport, Report } from "./run-suite.ts";

/** What XML 1.0 has no way to write, not even as a reference. */
const FORBIDDEN = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

/** A test suite for each case, with a test for each run. */
export function toJunit(report: Report): string {
  const suites = report.cases.map((each) => suiteOf(report.agent, each));
  const root = element(
    "testsuites",
    { name: report.agent, ...countsOf(report, report.ms) },
    `\n${suites.join("\n")}\n`,
  );
  return `<?xml version="1.0" encoding="UTF-8"?>\n${root}\n`;
}

function suiteOf(agent: string, given: CaseReport): string {
  const tests = given.runs.map((run, index) =>
    element("testcase", { classname: agent, name: `${given.name} #${index + 1}`, time: run.ms / 1000 }, outcomeOf(run)),
  );
  const counts = countsOf(
    given,
    sum(given.runs, ({ ms }) => ms),
  );
  return element("testsuite", { name: given.name, ...counts, skipped: given.skipped }, `\n${tests.join("\n")}\n`);
}

function outcomeOf({ status, problems, replies }: Run): string {
  if (status === "passed") return "";
  if (status === "skipped") return "<skipped/>";
  const detail = element(
    status === "failed" ? "failure" : "error",
    { message: problems[0] ?? "" },
    escaped(problems.join("\n")),
  );
  return detail + element("system-out", {}, escaped(replies.join("\n\n")));
}

function countsOf({ passed, failed, errors, skipped }: Report | CaseReport, ms: number): Record<string, number> {
  return { tests: passed + failed + errors + skipped, failures: failed, errors, time: ms / 1000 };
}

function element(name: string, attributes: Record<string, string | number>, inner: string): string {
  const pairs = Object.entries(attributes).map(([key, value]) => ` ${key}="${escaped(String(value))}"`);
  return `<${name}${pairs.join("")}>${inner}</${name}>`;
}

function escaped(text: string): string {
  return text.replace(FORBIDDEN, "\ufffd").replace(/[<>&"\t\n\r]/g, (char) => `&#${char.charCodeAt(0)};`);
}
