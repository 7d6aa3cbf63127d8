import * as control from "../shared/control/pause.ts";
import { count } from "../shared/text/cut.ts";
import { type StorageOptions, withStorage } from "./storage.ts";
import { answer } from "./terminal.ts";

export function pause(options: StorageOptions): Promise<void> {
  return withStorage(options, async (ports, { name }) => {
    const state = (await control.pause(ports, name)) ? "is paused" : "was paused already";
    answer(`${name} ${state}. Messages are kept until "wakeloop resume".`);
  });
}

export function resume(options: StorageOptions): Promise<void> {
  return withStorage(options, async (ports, { name }) => {
    const held = await control.resume(ports, name);
    const next = held === 0 ? "" : ` ${count(held, "held session")} will go on whenever the agent is running.`;
    answer(`${name} is not paused now.${next}`);
  });
}
