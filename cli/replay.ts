import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { forDemo } from "../infra/local/demo/script.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { secretValues } from "../infra/secrets.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { count } from "../shared/base/text/cut.ts";
import { describeDifference, type Replay } from "../shared/inspect/replay/differences.ts";
import type { Fixture } from "../shared/inspect/replay/fixture.ts";
import { readRecording } from "../shared/inspect/replay/recording.ts";
import * as replaying from "../shared/inspect/replay/replay.ts";
import { toFixture } from "../shared/inspect/replay/save.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson, tell, toInertJson } from "./terminal.ts";

export interface ReplayOptions extends OperatorOptions {
  save?: string;
  against?: string;
}

const CHANGES_SHOWN = 10;

export async function replay(session: string, options: ReplayOptions): Promise<void> {
  const { save, against, stage } = options;
  if (save !== undefined) await checkMayReplace(save);
  // The agent that comes with the storage has none of its MCP tools, which would all seem to be gone.
  const { agent } = await loadProject(options.agent);
  const earlier = against === undefined ? undefined : (await loadProject(against)).agent;
  await withStorage(options, async (ports) => {
    const recording = await readRecording(ports, agent.name, session);
    const frames = earlier && (await replaying.framesFrom(recording, earlier));
    if (frames?.size === 0)
      tell(`${against} builds none of this session's prompts, so it is not the agent that ran it.`);
    let result = await replaying.replay(recording, agent, { frames });
    // The demo model is sent slightly different prompts. Only their digests tell whether they went there.
    if (stage === undefined && result.changes.length > 0) {
      const asDemo = await replaying.replay(recording, forDemo(agent), { frames });
      if (asDemo.changes.length < result.changes.length) result = asDemo;
    }
    if (options.json) printJson(result);
    else answer(showReplay(result));
    if (result.break !== undefined) process.exitCode = 1;
    if (save === undefined) return;
    await write(save, await toFixture(recording, agent, await secretValues(ports, agent, process.env)));
  });
}

function showReplay({ session, turns, calls, changes, break: broken }: Replay): string {
  const changed = changes.length > 0 && count(changes.length, "change");
  const verdict = broken ? "It breaks" : changed ? `Nothing breaks, and it has ${changed}` : "Nothing has changed";
  return [
    ...changes.slice(0, CHANGES_SHOWN).map((change) => `change  ${describeDifference(change, session)}`),
    ...(changes.length > CHANGES_SHOWN ? [`--json has the other ${changes.length - CHANGES_SHOWN}.`] : []),
    ...(broken ? [`BREAK   ${describeDifference(broken, session)}`] : []),
    `Replayed ${count(turns, "turn")} and ${count(calls, "call")}. ${verdict}.`,
  ].join("\n");
}

async function checkMayReplace(file: string): Promise<void> {
  const old = await readFile(file, "utf8").catch(() => "");
  if (old !== "" && !old.includes('"wakeloopReplay"'))
    throw new WakeloopError("E_USAGE", `${file} exists, and is not a saved replay. Name another file.`);
}

async function write(file: string, fixture: Fixture): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, `${toInertJson(fixture, 2)}\n`);
  } catch (error) {
    throw new WakeloopError("E_USAGE", `${file} cannot be written (${messageOf(error)}). Name another file.`);
  }
  const { instructions, tools } = fixture.pinned;
  const pinned = [...(instructions ? ["the instructions"] : []), ...tools.map((name) => `the "when" of ${name}`)];
  if (pinned.length > 0) tell(`It does not test what goes by a real id: ${pinned.join(", ")}.`);
  tell(`Saved ${file}. Ids, names and secrets are replaced, but not what people said, so read it before you share it.`);
  tell(`Run it in a test with replay(agent, ${JSON.stringify(file)}), from wakeloop/testing.`);
}
