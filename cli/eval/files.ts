import { access, constants, mkdir, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";

/** Makes its folder, and leaves the file as it is. */
export async function checkWritable(file: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    const found = await stat(file).catch(() => undefined);
    if (found?.isDirectory()) throw new Error("it is a folder");
    await access(found ? file : dirname(file), constants.W_OK);
  } catch (error) {
    throw new WakeloopError("E_EVAL_OUTPUT", `${file} cannot be written (${messageOf(error)}). Name another file.`);
  }
}
