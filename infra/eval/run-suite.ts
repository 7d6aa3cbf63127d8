import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { type Agent, modelsOf } from "../../shared/agent/define-agent.ts";
import type { ModelOptions } from "../../shared/agent/model-options.ts";
import { authenticationOf, type Environment, modelSettings, namesProvider } from "../../shared/agent/model-settings.ts";
import { missingSecret } from "../../shared/agent/secret.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { MemoryBlobs } from "../../shared/storage/memory.ts";
import { RealModels } from "../testing/real-models.ts";
import { Budget } from "./budget.ts";
import { type Spend, totalOf } from "./meter.ts";
import { judgeModels, type Run, runCase } from "./run-case.ts";
import { secretsFor } from "./stand-ins.ts";
import { meanRate, type Rate, rateOf, type Tally } from "./statistics.ts";
import type { Suite } from "./suite.ts";

interface Counts extends Tally, Spend {
  errors: number;
  skipped: number;
  /** Missing where no run was scored. */
  passRate?: Rate;
}

export interface CaseReport extends Counts {
  name: string;
  digest: string;
  runs: Run[];
}

/** What `--out` writes. */
export interface Report extends Counts {
  version: 1;
  agent: string;
  model: string;
  startedAt: string;
  ms: number;
  threshold: number;
  maxTokens: number;
  /** `incomplete`: what was scored reaches the threshold, but not every run was. */
  verdict: "passed" | "failed" | "incomplete";
  isInterrupted: boolean;
  cases: CaseReport[];
}

export interface SuiteOptions {
  env: Environment;
  concurrency: number;
  /** Ends the runs under way. The report then has those that were finished. */
  signal: AbortSignal;
  onRun?(run: Run, tokens: number): void;
}

/** Throws if a model or a secret is missing, so that no run finds it out after others have been paid for. */
export function checkReady(agent: Agent, { cases, judge }: Suite, env: Environment): void {
  if (!namesProvider(agent.model, env)) {
    throw new WakeloopError(
      "E_MODEL_MISSING",
      "An eval needs a real model, and the demo model is only a script, whose pass rate would mean nothing. " +
        "Set OPENAI_MODEL and either OPENAI_API_KEY or OPENAI_BASE_URL, in the environment or .env.",
    );
  }
  const isJudged = cases.some(({ expect }) => expect.rubric);
  for (const model of [...modelsOf(agent), ...(isJudged ? [judge] : [])]) checkKey(model, env);
  new RealModels(agent, env, true, () => new MemoryBlobs());
  if (isJudged) judgeModels({ agent, judge, env });
  for (const given of cases) secretsFor(agent, given, env);
}

function checkKey(model: ModelOptions, env: Environment): void {
  const how = authenticationOf(model, env);
  if (how.kind === "key" && !how.isOptional && typeof how.key === "object" && !env[how.key.secretName]?.trim())
    throw missingSecret([how.key.secretName]);
}

export async function runSuite(agent: Agent, suite: Suite, options: SuiteOptions): Promise<Report> {
  const [{ env, signal, onRun }, { threshold, maxTokens, judge }] = [options, suite];
  const [startedAt, startMs, budget] = [new Date().toISOString(), performance.now(), new Budget(maxTokens)];
  setMaxListeners(0, signal);
  // Round by round, so that an eval that is cut short has seen as many cases as it could.
  const queue = suite.cases
    .flatMap((given) => Array.from({ length: given.repeats }, (_, round) => ({ given, round })))
    .sort((a, b) => a.round - b.round);
  const runs = await pLimit(options.concurrency).map(queue, async ({ given }) => {
    const run = await runCase(given, { agent, judge, env, budget, signal });
    onRun?.(run, budget.spent);
    return run;
  });

  const cases = suite.cases.map((given): CaseReport => {
    const own = runs.filter((_, index) => queue[index]?.given === given);
    const counts = countsOf(own);
    return { name: given.name, digest: given.digest, ...counts, passRate: rateOf(counts), runs: own };
  });
  const [counts, passRate] = [countsOf(runs), meanRate(cases)];
  // A mean of fractions may fall short of the threshold by its rounding alone.
  const isUnder = passRate !== undefined && passRate.rate < threshold - 1e-9;
  return {
    version: 1,
    agent: agent.name,
    model: modelSettings(agent.model, env).id,
    startedAt,
    ms: Math.round(performance.now() - startMs),
    threshold,
    maxTokens,
    verdict: isUnder ? "failed" : counts.errors + counts.skipped > 0 ? "incomplete" : "passed",
    isInterrupted: signal.aborted,
    ...counts,
    passRate,
    cases,
  };
}

function countsOf(runs: readonly Run[]): Counts {
  const having = (wanted: Run["status"]): number => runs.filter(({ status }) => status === wanted).length;
  const tally = {
    passed: having("passed"),
    failed: having("failed"),
    errors: having("error"),
    skipped: having("skipped"),
  };
  const paid = runs.filter(({ status }) => status !== "skipped").length > 0 || runs.some((run) => run.inputTokens > 0);
  return { ...tally, ...totalOf(runs), ...(!paid && { dollars: undefined }) };
}
