import { WakeloopError } from "../shared/base/errors.ts";
import { count } from "../shared/base/text/cut.ts";
import { openSession } from "../shared/inspect/records.ts";
import { isReference } from "../shared/inspect/reference.ts";
import * as forking from "../shared/runtime/operate/fork.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson, tell } from "./terminal.ts";

export interface ForkOptions extends OperatorOptions {
  at: string;
  as: string;
  local?: boolean;
}

export async function fork(session: string, options: ForkOptions): Promise<void> {
  const { at, as: name, stage, local } = options;
  if (!/^\d+$/.test(at) && !isReference(at))
    throw new WakeloopError("E_USAGE", "--at takes the number of a turn, from 1, or its reference. Try --at 1.");
  await withStorage(options, async (source, agent) => {
    const original = await openSession(source, agent.name, session);
    const plan = await forking.planFork(source, original, isReference(at) ? at : Number(at), name);
    if (stage === undefined || !local) return report(await forking.fork(plan), options);
    const here = { ...options, stage: undefined };
    await withStorage(here, async (target) => report(await forking.fork(plan, target), here), { mayBeNew: true });
  });
}

function report(made: forking.Fork, { json, stage }: ForkOptions): void {
  const { session, original, turns, missing } = made;
  if (missing > 0) tell(`The original no longer has ${count(missing, "stored object")}, and nor has the fork.`);
  if (json) printJson(made);
  else answer(`${JSON.stringify(session)} has the first ${count(turns, "turn")} of ${JSON.stringify(original)}.`);
  if (!json && stage === undefined)
    tell(`Go on with it: wakeloop chat --session ${JSON.stringify(session.slice("http:".length))}`);
}
