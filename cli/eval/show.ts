import type { Comparison, Difference } from "../../infra/eval/compare.ts";
import type { CaseReport, Report } from "../../infra/eval/run-suite.ts";
import type { Rate } from "../../infra/eval/statistics.ts";
import { count } from "../../shared/base/text/cut.ts";
import { sum } from "../../shared/base/text/tokens.ts";
import { showDollars, showNumber, toTable } from "../table.ts";

const PROBLEMS_MAX = 3;

export function showReport(report: Report, comparison?: Comparison): string {
  const rows = report.cases.map((each) => {
    const finished = each.runs.filter(({ status }) => status !== "skipped");
    return [
      each.name,
      `${each.passed}/${each.passed + each.failed}`,
      showRate(each.passRate),
      showNumber(each.errors),
      showNumber(each.inputTokens + each.outputTokens),
      showDollars(each.dollars),
      finished.length > 0 ? seconds(sum(finished, ({ ms }) => ms) / finished.length) : "-",
    ];
  });
  return [
    toTable(["CASE", "PASSED", "RATE (95% INTERVAL)", "ERRORS", "TOKENS", "COST", "A RUN"], rows),
    ...report.cases.flatMap(showProblems),
    ...(comparison ? [showComparison(comparison)] : []),
    showTotal(report),
  ].join("\n\n");
}

function showProblems({ name, runs }: CaseReport): string[] {
  const times = new Map<string, number>();
  for (const { status, problems } of runs) {
    for (const line of problems.map((problem) => `${status}: ${problem.replace(/\s+/g, " ")}`))
      times.set(line, (times.get(line) ?? 0) + 1);
  }
  const lines = [...times].sort((a, b) => b[1] - a[1]).map(([line, amount]) => `  ${amount}x ${line}`);
  const rest = lines.length > PROBLEMS_MAX ? [`  and ${lines.length - PROBLEMS_MAX} more, which --json shows`] : [];
  return lines.length === 0 ? [] : [[name, ...lines.slice(0, PROBLEMS_MAX), ...rest].join("\n")];
}

function showComparison({ cases, total, leftOut }: Comparison): string {
  const line = (name: string, { before, after, p, isBeyondNoise }: Difference): string => {
    const finding = isBeyondNoise ? `${after > before ? "better" : "worse"}, by more than noise` : "could be noise";
    return `  ${name}: ${percent(before)} to ${percent(after)}, ${finding} (p ${p < 0.001 ? "< 0.001" : `= ${p.toFixed(3)}`})`;
  };
  const moved = cases.filter(({ before, after }) => before !== after);
  return [
    "Against the saved run:",
    ...moved.map((each) => line(each.name, each)),
    ...(total && moved.length > 0 ? [line(`Across ${count(cases.length, "case")}`, total)] : []),
    ...(total && moved.length === 0 ? [`  No pass rate has changed, in ${count(cases.length, "case")}.`] : []),
    ...leftOut.map(({ name, why }) => `  Not compared: "${name}" ${why}.`),
  ].join("\n");
}

function showTotal(report: Report): string {
  const { passRate, errors, skipped, dollars, verdict } = report;
  const scored = count(report.cases.filter((each) => each.passRate).length, "case");
  const tokens = `${showNumber(report.inputTokens)} tokens in and ${showNumber(report.outputTokens)} out`;
  const cause = report.isInterrupted
    ? "the eval was stopped"
    : `of the cap of ${count(report.maxTokens, "token")}. Raise it with --max-tokens`;
  const threshold = `the threshold of ${percent(report.threshold)}`;
  return [
    passRate ? `Pass rate ${showRate(passRate)} over ${scored}, with ${report.model}.` : "No run was scored.",
    `${tokens}${dollars === undefined ? "" : `, ${showDollars(dollars)}`}, in ${seconds(report.ms)}.`,
    ...(errors > 0 ? [`${count(errors, "run")} ended in an error, and could not be scored.`] : []),
    ...(skipped > 0 ? [`${count(skipped, "run")} did not finish, because ${cause}.`] : []),
    {
      passed: `Passed: it reaches ${threshold}.`,
      failed: `Failed: it is under ${threshold}.`,
      incomplete: "Incomplete.",
    }[verdict],
  ].join("\n");
}

function showRate(given: Rate | undefined): string {
  return given ? `${percent(given.rate)} (${Math.floor(given.low * 100)}-${Math.ceil(given.high * 100)}%)` : "-";
}

/** Rounded down, so that only a rate with no failure shows as 100%. */
function percent(share: number): string {
  return `${Math.floor(share * 1000 + 1e-6) / 10}%`;
}

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}
