import { findKept, rearmReminders } from "../infra/account/data.ts";
import { findOperator } from "../infra/account/operator.ts";
import type { Stage } from "../infra/stage.ts";
import { deadLetters } from "../shared/aws/dead-letters.ts";
import { count } from "../shared/base/text/cut.ts";
import { sweep } from "../shared/runtime/schedules/sweep.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson, tell } from "./terminal.ts";

export function redrive(options: OperatorOptions): Promise<void> {
  return withStorage(options, async (ports, agent, env) => {
    if (options.stage !== undefined) await restoreReminders({ agent: agent.name, stage: options.stage });
    const { failures, ...swept } = await sweep({ ...ports, warn() {} }, deadLetters(env), { isForced: true });
    if (failures.length > 0) throw failures[0];
    const [returned, left] = [swept.inbox.returned + swept.work.returned, swept.inbox.left + swept.work.left];
    if (left > 0) process.exitCode = 1;
    if (options.json) return printJson(swept);
    answer(`${count(returned, "dead letter")} went back to the queues.`);
    if (left === 0) return;
    const queues = [
      swept.inbox.left > 0 && env.WAKELOOP_INBOX_DEAD_URL,
      swept.work.left > 0 && env.WAKELOOP_WORK_DEAD_URL,
    ];
    tell(
      `${count(left, "dead letter")} cannot be read by this release. If a newer one wrote them, run that. ` +
        `Otherwise look at them and delete them, in ${queues.filter(Boolean).join(" and ")}.`,
    );
  });
}

/** `deploy` does this itself. Plain CDK cannot, when its stack takes up a table whose schedules went with an earlier one. */
async function restoreReminders(stage: Stage): Promise<void> {
  if ((await findKept(await findOperator(), stage)).table !== undefined)
    tell(`${count(await rearmReminders(stage, tell), "reminder")} set again.`);
}
