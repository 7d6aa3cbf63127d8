import { writeFile } from "node:fs/promises";
import { caseFromSession, withCase } from "../../infra/eval/from-session.ts";
import { parseSuite } from "../../infra/eval/parse.ts";
import { readCaseFile } from "../../infra/eval/suite.ts";
import { loadProject } from "../../infra/project/load-agent.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { type StorageOptions, withStorage } from "../storage.ts";
import { answer, tell } from "../terminal.ts";
import { checkWritable } from "./files.ts";

export async function addCase(
  file: string,
  session: string,
  options: StorageOptions & { name?: string },
): Promise<void> {
  const found = await readCaseFile(file);
  const text = found?.trim() ? found : undefined;
  const taken = text === undefined ? [] : parseSuite(text, file).written.cases.map(({ name }) => name);
  // The agent that comes with the storage has none of its MCP tools, whose calls would be left out.
  const { agent } = await loadProject(options.agent);
  await withStorage(options, async (ports) => {
    const { entry, notes } = await caseFromSession(ports, agent, session, process.env);
    const name = options.name?.trim() || entry.name;
    if (taken.includes(name))
      throw new WakeloopError("E_EVAL_NAME", `${file} already has a case "${name}". Choose another name with --name.`);
    const longer = withCase(text, { ...entry, name });
    parseSuite(longer, file);
    await checkWritable(file);
    await writeFile(file, longer);
    answer(
      `Added "${name}" to ${file}. It expects what the agent did then, so read it, and change what should differ.`,
    );
    for (const note of notes) tell(note);
  });
}
