import type { ScriptContext } from "../../base/hidden.ts";
import { count } from "../../base/text/cut.ts";
import type { ScriptStart } from "../../engine/outcome.ts";
import type { CallContext } from "../../engine/record.ts";
import type { ListedFile } from "../../engine/stored-file.ts";
import { readOutcome } from "../../storage/claims.ts";
import { getFile } from "../../storage/files.ts";
import { readPaged } from "../../storage/paged-output.ts";
import { sizeOf } from "./files.ts";
import type { Scope } from "./runtime.ts";

/** Of all a script's results together, since each run holds them in memory. */
const RESULT_CHARS_MAX = 32 * 1024 * 1024;

type Made = NonNullable<CallContext["script"]>["runs"][number][number];

/** What one run of a script is given. `onFileUse` is as for `ctx.files`. */
export async function scriptContext(
  { storage, ref, id, surroundings: { script, callable = [] } }: Scope,
  start: ScriptStart,
  onFileUse: () => void,
): Promise<ScriptContext> {
  const open = (files: readonly ListedFile[] = []): Promise<ScriptContext["files"]> =>
    Promise.all(
      files.map(async (file) => ({
        name: file.name,
        type: file.type,
        size: await sizeOf(storage.blobs, file),
        read() {
          onFileUse();
          return getFile(storage.blobs, file);
        },
      })),
    );
  const made = script?.runs.flat() ?? [];
  const outcomes = await Promise.all(made.map(({ id, result }) => result.stored && readOutcome(storage, ref, id)));
  const texts = new Map<Made, string | undefined>();
  let charsLeft = RESULT_CHARS_MAX;
  // In order, so that the same results are too large in every run.
  for (const [index, call] of made.entries()) {
    const outcome = outcomes[index];
    if (call.result.stored && !outcome) throw new Error(`The result of ${call.tool} is no longer stored.`);
    const outputs = [outcome?.results, outcome?.chunks].filter((output) => output !== undefined);
    const chars = outputs.reduce((total, output) => total + output.chars, 0);
    if (chars > charsLeft) continue;
    charsLeft -= chars;
    const sections = (await Promise.all(outputs.map((output) => readPaged(storage.blobs, output)))).flat();
    const parts = [...call.result.passages, ...sections.sort((a, b) => a.order - b.order), outcome?.closing];
    texts.set(call, parts.flatMap((part) => part?.text ?? []).join("\n"));
  }
  const tooLarge = `It ran, but one script may be given ${count(RESULT_CHARS_MAX, "character")} of results. Ask for less.`;
  const answer = async (call: Made): Promise<ScriptContext["rounds"][number][number]> => ({
    tool: call.tool,
    arguments: call.arguments,
    isOk: call.result.status === "ok" && texts.has(call),
    text: texts.get(call) ?? tooLarge,
    files: await open(call.result.files),
  });
  return {
    seed: script?.id ?? id,
    nowMs: start.atMs,
    tools: callable,
    files: await open(start.files),
    rounds: await Promise.all((script?.runs ?? []).map((calls) => Promise.all(calls.map(answer)))),
  };
}
