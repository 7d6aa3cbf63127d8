import type { SessionFiles } from "../../agent/tool-context.ts";
import { WakeloopError } from "../../base/errors.ts";
import type { Blobs } from "../../base/ports.ts";
import { abridge } from "../../base/text/cut.ts";
import type { ListedFile } from "../../engine/stored-file.ts";
import { getFile } from "../../storage/files.ts";

const NAMES_TOKENS_MAX = 300;

/** `ctx.files`. `onUse` is told when a tool has seen a file or its name, which are anyone's words. */
export function toolFiles(blobs: Blobs, files: readonly ListedFile[], onUse: () => void): SessionFiles {
  const use = (): void => void (files.length > 0 && onUse());
  return {
    list() {
      use();
      return Promise.all(
        files.map(async (file) => ({ name: file.name, type: file.type, size: await sizeOf(blobs, file) })),
      );
    },
    async read(name) {
      use();
      // A Mac spells "é" as two characters, and a model as one.
      const file =
        files.find((each) => each.name === name) ??
        files.findLast((each) => each.name.normalize() === String(name).normalize());
      if (file !== undefined) return getFile(blobs, file);
      const names = abridge(files.map((each) => JSON.stringify(each.name)).join(", "), NAMES_TOKENS_MAX);
      const advice = names === "" ? "It has none, so ask for the file." : `It has ${names}.`;
      throw new WakeloopError("E_NO_FILE", `This session has no file "${abridge(String(name), 60)}". ${advice}`);
    },
  };
}

export async function sizeOf(blobs: Blobs, file: ListedFile): Promise<number> {
  return file.size ?? (await getFile(blobs, file)).length;
}
