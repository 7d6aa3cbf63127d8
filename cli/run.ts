import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { loadProject } from "../infra/project/load-agent.ts";
import { messageOf, WakeloopError } from "../shared/errors.ts";
import { withDoor } from "./hosting.ts";
import { runTurn } from "./turn.ts";

export interface RunOptions {
  agent: string;
  data: string;
  session?: string;
  image: string[];
}

export async function run(text: string, options: RunOptions): Promise<void> {
  if (text.trim() === "") throw new WakeloopError("E_USAGE", 'The message is empty. Try: wakeloop run "Hello".');
  const session = options.session ?? `run-${randomBytes(4).toString("hex")}`;
  const images = await Promise.all(options.image.map(readImage));
  await withDoor(await loadProject(options.agent), options.data, (door) => runTurn(door, session, text, images));
}

function readImage(path: string): Promise<string> {
  return readFile(path, "base64").catch((error: unknown) => {
    throw new WakeloopError("E_USAGE", `The image ${path} cannot be read (${messageOf(error)}). Check its path.`);
  });
}
