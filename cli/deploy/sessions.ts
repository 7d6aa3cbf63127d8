import { findKept } from "../../infra/account/data.ts";
import type { Resources } from "../../infra/account/deployed.ts";
import type { Operator } from "../../infra/account/operator.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import { CREDENTIALS } from "../../shared/aws/config.ts";
import { connect } from "../../shared/aws/connect.ts";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import type { Ports } from "../../shared/base/ports.ts";
import { count } from "../../shared/base/text/cut.ts";
import { describeDifference } from "../../shared/inspect/replay/differences.ts";
import { surveySessions } from "../../shared/inspect/replay/survey.ts";
import { showProgress, tell } from "../terminal.ts";
import type { Target } from "./target.ts";

type CheckOptions = Target & { allowStranded?: boolean };

const NOTHING = "Nothing was deployed.";
const WARNINGS_SHOWN = 5;

/** Throws if the new code would strand a session of the stage, or of the data that an earlier stack left. It only reads. */
export async function checkSessions(
  operator: Operator,
  agent: Agent,
  earlier: Resources | undefined,
  options: CheckOptions,
): Promise<void> {
  const kept = earlier ? undefined : await findKept(operator, { agent: agent.name, stage: options.stage });
  const data = earlier?.env ?? (kept?.table && { WAKELOOP_TABLE: kept.table, WAKELOOP_BUCKET: kept.bucket ?? "none" });
  if (!data) return;
  // A stack that is gone has no queues, and nothing is sent to one.
  const queues = { WAKELOOP_INBOX_URL: "none", WAKELOOP_WORK_URL: "none" };
  const env = { ...process.env, ...queues, ...data, AWS_REGION: operator.region, [CREDENTIALS]: operator.credentials };
  await checkStore(connect({ env, warn: tell }), agent, options);
}

async function checkStore(ports: Ports, agent: Agent, { stage, allowStranded }: CheckOptions): Promise<void> {
  const onProgress = (read: number): void => showProgress(`Checking the stage's sessions: ${read}`);
  const survey = await surveySessions(ports, agent, process.stderr.isTTY ? onProgress : undefined).catch(
    (error: unknown) => {
      const cause = `The stage's sessions could not be checked (${messageOf(error)}).`;
      if (allowStranded) return tell(`Warning: ${cause}`);
      throw new WakeloopError("E_NOT_READY", `${cause} Mend that, or add --allow-stranded. ${NOTHING}`);
    },
  );
  if (survey === undefined) return;
  const { replayed, stranded, breaks, unreadable } = survey;
  const warnings = [...breaks.map((each) => describeDifference(each)), ...unreadable];
  for (const warning of warnings.slice(0, WARNINGS_SHOWN)) tell(`Warning: ${warning}`);
  if (warnings.length > WARNINGS_SHOWN) tell(`And ${count(warnings.length - WARNINGS_SHOWN, "more such warning")}.`);
  if (stranded.length === 0) {
    if (replayed > 0) tell(`Replayed ${count(replayed, "recent or waiting session")}, and none would be stranded.`);
    return;
  }
  const lines = stranded.flatMap(({ session, causes }) =>
    causes.map((cause) => `\n  ${JSON.stringify(session)}: ${cause}`),
  );
  const what = `The new code would strand ${count(stranded.length, "session")}:${lines.join("")}`;
  if (allowStranded) return tell(`Warning: ${what}`);
  const advice = `Let them finish, end each with "wakeloop stop SESSION --stage ${stage}", or add --allow-stranded.`;
  throw new WakeloopError("E_STRANDED", `${what}\n${advice} ${NOTHING}`);
}
