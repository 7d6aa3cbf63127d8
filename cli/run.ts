import { randomBytes } from "node:crypto";
import { loadProject } from "../infra/project/load-agent.ts";
import { WakeloopError } from "../shared/errors.ts";
import { withDoor } from "./hosting.ts";
import { runTurn } from "./turn.ts";

export interface RunOptions {
  agent: string;
  data: string;
  session?: string;
}

export async function run(text: string, options: RunOptions): Promise<void> {
  if (text.trim() === "") throw new WakeloopError("E_USAGE", 'The message is empty. Try: wakeloop run "Hello".');
  const session = options.session ?? `run-${randomBytes(4).toString("hex")}`;
  await withDoor(await loadProject(options.agent), options.data, (door) => runTurn(door, session, text));
}
