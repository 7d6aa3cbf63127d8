// The process that `WakeloopAgent` starts, with the agent's file and a folder. It leaves its result in that folder.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { loadProject } from "../project/load-agent.ts";
import { drawBlueprint } from "./blueprint.ts";
import { DRAWING_FILE, type Drawing } from "./draw-apart.ts";

const [file = "", folder = ""] = process.argv.slice(2);
let drawing: Drawing;
try {
  // Someone's own stack may hand the functions any variable, so all count as set.
  drawing = { blueprint: await drawBlueprint(await loadProject(file), process.env, folder, process.env) };
} catch (error) {
  const code = error instanceof WakeloopError ? error.code : "E_AGENT_BUILD";
  drawing = { code, problem: messageOf(error).replace(`${code}: `, "") };
}
await writeFile(join(folder, DRAWING_FILE), JSON.stringify(drawing));
// The agent's code may have left timers or sockets open.
process.exit();
