import { once } from "node:events";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { count } from "../shared/base/text/cut.ts";
import { filesIn } from "../shared/inspect/files.ts";
import { forwards, openSession } from "../shared/inspect/records.ts";
import { getFile } from "../shared/storage/files.ts";
import { isUnreadable } from "../shared/storage/format.ts";
import type { Storage } from "../shared/storage/items.ts";
import type { SessionRef } from "../shared/storage/keys.ts";
import { asJson } from "./export-json.ts";
import { asMarkdown } from "./export-markdown.ts";
import { Downloads } from "./files.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { inert, tell } from "./terminal.ts";

export interface ExportOptions extends OperatorOptions {
  saveTo?: string;
}

export async function exportSession(session: string, options: ExportOptions): Promise<void> {
  await withStorage(options, async (ports, agent) => {
    const ref = await openSession(ports, agent.name, session);
    let gaps = 0;
    for await (const text of (options.json ? asJson : asMarkdown)(ports, ref, () => gaps++)) {
      if (!process.stdout.write(inert(text))) await once(process.stdout, "drain");
    }
    if (options.saveTo !== undefined) await saveAll(ports, ref, new Downloads(options.saveTo), () => gaps++);
    if (gaps === 0) return;
    const cause = `The export is whole but for ${count(gaps, "place")} that could not be read.`;
    throw new WakeloopError("E_DAMAGED", `${cause} Search it for "unreadable".`);
  });
}

async function saveAll(storage: Storage, ref: SessionRef, downloads: Downloads, onGap: () => void): Promise<void> {
  const saved = new Set<string>();
  for await (const { events } of forwards(storage, ref, 1)) {
    for (const file of events.flatMap(filesIn).filter(({ blob }) => !saved.has(blob) && saved.add(blob))) {
      try {
        tell(`Saved ${await downloads.save(file.name, await getFile(storage.blobs, file))}`);
      } catch (error) {
        if (!isUnreadable(error)) throw error;
        onGap();
        tell(`${file.name} is unreadable. ${messageOf(error)}`);
      }
    }
  }
}
