import * as control from "../shared/control/pause.ts";
import { count } from "../shared/text/cut.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson } from "./terminal.ts";

export function pause(options: OperatorOptions): Promise<void> {
  return withStorage(
    options,
    async (ports, { name }) => {
      const changed = await control.pause(ports, name);
      const where = options.stage === undefined ? "on this machine" : `in the stage "${options.stage}"`;
      if (options.json) printJson({ paused: true, changed });
      else
        answer(
          `${name} ${changed ? "is paused" : "was paused already"} ${where}. Messages are kept until "wakeloop resume".`,
        );
    },
    { mayBeNew: true },
  );
}

export function resume(options: OperatorOptions): Promise<void> {
  return withStorage(options, async (ports, { name }) => {
    const woken = await control.resume(ports, name);
    const next = woken === 0 ? "" : ` ${count(woken, "held session")} will go on whenever the agent is running.`;
    if (options.json) printJson({ paused: false, woken });
    else answer(`${name} is not paused now.${next}`);
  });
}
