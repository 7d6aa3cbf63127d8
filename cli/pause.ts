import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { count } from "../shared/base/text/cut.ts";
import * as control from "../shared/storage/pause.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson, tell } from "./terminal.ts";

export function pause(options: OperatorOptions): Promise<void> {
  const isNew = options.stage === undefined && !existsSync(options.data);
  return withStorage(
    options,
    async (ports, { name }) => {
      const changed = await control.pause(ports, name);
      if (options.json) printJson({ paused: true, changed });
      else
        answer(
          `${name} ${changed ? "is paused" : "was paused already"} ${placeOf(options)}. Messages are kept until "wakeloop resume".`,
        );
      if (isNew) tell("That folder is new, so nothing was running there. For another, add --data or --stage.");
    },
    { mayBeNew: true },
  );
}

export function resume(options: OperatorOptions): Promise<void> {
  return withStorage(options, async (ports, { name }) => {
    const woken = await control.resume(ports, name);
    const next = woken === 0 ? "" : ` ${count(woken, "held session")} will go on whenever the agent is running.`;
    if (options.json) printJson({ paused: false, woken });
    else answer(`${name} is not paused now ${placeOf(options)}.${next}`);
  });
}

function placeOf({ stage, data }: OperatorOptions): string {
  return stage === undefined ? `in the folder ${resolve(data)}` : `in the stage "${stage}"`;
}
