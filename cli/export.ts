import { once } from "node:events";
import { WakeloopError } from "../shared/base/errors.ts";
import { count } from "../shared/base/text/cut.ts";
import { openSession } from "../shared/inspect/records.ts";
import { asJson } from "./export-json.ts";
import { asMarkdown } from "./export-markdown.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { inert } from "./terminal.ts";

export async function exportSession(session: string, options: OperatorOptions): Promise<void> {
  await withStorage(options, async (ports, agent) => {
    const ref = await openSession(ports, agent.name, session);
    let gaps = 0;
    for await (const text of (options.json ? asJson : asMarkdown)(ports, ref, () => gaps++)) {
      if (!process.stdout.write(inert(text))) await once(process.stdout, "drain");
    }
    if (gaps === 0) return;
    const cause = `The export is whole but for ${count(gaps, "place")} that could not be read.`;
    throw new WakeloopError("E_DAMAGED", `${cause} Search it for "unreadable".`);
  });
}
