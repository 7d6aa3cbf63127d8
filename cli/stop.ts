import { hasSeen } from "../shared/engine/seen.ts";
import { unknownSession } from "../shared/inspect/sessions.ts";
import { Logs } from "../shared/storage/log.ts";
import { requestStop } from "../shared/storage/stop.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson, showProgress } from "./terminal.ts";

/** A stop waits behind the model request that is under way, and behind a dead step's lease. */
const PATIENCE_MS = 90_000;
const POLL_MS = 200;

export function stop(given: string, options: OperatorOptions): Promise<void> {
  return withStorage(options, async (ports, agent, env, holdsFolder) => {
    // A console that holds the folder serves its storage, and takes no step.
    const isAlone = holdsFolder || env.WAKELOOP_STORAGE_ONLY !== undefined;
    const logs = new Logs(ports, agent.name);
    const { exists, ref } = await logs.load(given);
    if (!exists) throw unknownSession(given);
    const { session } = ref;
    const [id, untilMs] = [await requestStop(ports, agent.name, session), ports.clock.now() + PATIENCE_MS];

    let admitted = false;
    if (!isAlone && !options.json) showProgress("Waiting for the step that is under way.");
    while (!isAlone && !admitted && ports.clock.now() < untilMs) {
      await ports.clock.sleep(POLL_MS);
      admitted = hasSeen((await logs.load(session)).state, id);
    }
    if (options.json) printJson({ session, admitted });
    else if (admitted) answer(`${session} is stopped. It asks the model nothing until it gets another message.`);
    else
      answer(
        `The stop is queued for ${session}, and counts ${isAlone ? "once the agent is running" : "after the step that is under way"}.`,
      );
  });
}
