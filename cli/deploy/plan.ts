import { findKept } from "../../infra/account/data.ts";
import type { Operator } from "../../infra/account/operator.ts";
import { concurrencyCap, concurrencyQuota } from "../../infra/account/readiness.ts";
import type { StackOptions } from "../../infra/cdk/synth.ts";
import type { Project } from "../../infra/project/load-agent.ts";
import { messageOf } from "../../shared/base/errors.ts";
import { tell } from "../terminal.ts";
import type { Target } from "./target.ts";

export interface PlanOptions extends Target {
  maxConcurrency?: number;
}

/** Writes to `folder` the assembly that suits this account, so that `diff` shows just what `deploy` would do. */
export async function plan(
  operator: Operator,
  project: Project,
  { stage, maxConcurrency }: PlanOptions,
  folder: string,
): Promise<StackOptions> {
  const kept = await findKept(operator, { agent: project.agent.name, stage });
  const names = [kept.table, kept.bucket].filter((name) => name !== undefined);
  if (names.length > 0) tell(`Using the data that an earlier stack left: ${names.join(" and ")}.`);
  const options = { stage, kept, maxConcurrency: maxConcurrency ?? (await capFor(operator)) };
  const { writeAssembly } = await import("./assembly.ts");
  await writeAssembly(project, options, folder);
  return options;
}

async function capFor(operator: Operator): Promise<number | undefined> {
  try {
    const quota = await concurrencyQuota(operator);
    const cap = concurrencyCap(quota);
    if (cap !== undefined)
      tell(`This account runs only ${quota} functions at once, so steps and tool calls are capped at ${cap} each.`);
    return cap;
  } catch (error) {
    tell(
      `Warning: nothing is capped, since the quota is unknown. Give --max-concurrency if it is small. ${messageOf(error)}`,
    );
    return undefined;
  }
}
