import { createHash } from "node:crypto";
import { rm } from "node:fs/promises";
import { inTurn } from "../../base/async.ts";
import { count } from "../../base/text/cut.ts";
import type { ToolContext } from "../../index.ts";
import { FILE_BYTES_MAX, readBytes, swap } from "./files.ts";
import type { Place } from "./root.ts";

/** The cache is written at once, where state would be lost with a call that is cut off after its edit. */
type Context = Pick<ToolContext, "cache" | "signal">;

/** The way back from one edit: all but the first `head` and the last `tail` bytes were `removed`. */
interface Step {
  before: string;
  after: string;
  head: number;
  tail: number;
  removed: string;
}

const STEPS_MAX = 20;
const HISTORY_CHARS_MAX = 2 * FILE_BYTES_MAX;
const NO_FILE = "none";

const digest = (data: Buffer | string | undefined): string =>
  data === undefined ? NO_FILE : createHash("sha256").update(data).digest("base64url");

/** Rewrites a file so that it can be undone, and says whether that changed it. */
export function rewrite(
  place: Place,
  { cache, signal }: Context,
  change: (before: Buffer | undefined) => Promise<Buffer>,
): Promise<boolean> {
  return inTurn(place.file, async () => {
    const before = await readBytes(place);
    const after = await change(before);
    if (before?.equals(after)) return false;
    if (after.length > FILE_BYTES_MAX) throw new Error(`${place.name} would be over 5 MB. Split it.`);
    const key = digest(place.file);
    const earlier = (await cache.get<Step[]>(key)) ?? [];
    const steps = [...earlier, stepBack(before, after)].slice(-STEPS_MAX);
    while (JSON.stringify(steps).length > HISTORY_CHARS_MAX) steps.shift();
    await cache.set(key, steps);
    try {
      signal.throwIfAborted();
      await swap(place, before, after);
    } catch (error) {
      await cache.set(key, earlier);
      throw error;
    }
    return true;
  });
}

export function undo(place: Place, { cache }: Context): Promise<string> {
  return inTurn(place.file, async () => {
    const key = digest(place.file);
    const steps = (await cache.get<Step[]>(key)) ?? [];
    const step = steps.pop();
    if (step === undefined) throw new Error(`This conversation has no edit of ${place.name} to undo.`);
    const outcome = await revert(place, step);
    await cache.set(key, steps);
    return `${outcome} ${count(steps.length, "earlier edit")} can be undone.`;
  });
}

async function revert(place: Place, { before, after, head, tail, removed }: Step): Promise<string> {
  const now = await readBytes(place);
  if (digest(now) === before) return `${place.name} is already as it was before the last edit.`;
  if (now === undefined || digest(now) !== after) {
    throw new Error(`${place.name} has changed since the last edit, and undo would lose that. Use "replace".`);
  }
  if (before === NO_FILE) {
    await rm(place.file);
    return `Removed ${place.name}, which the last edit had created.`;
  }
  const parts = [now.subarray(0, head), Buffer.from(removed, "base64"), now.subarray(now.length - tail)];
  await swap(place, now, Buffer.concat(parts));
  return `Undid the last edit of ${place.name}.`;
}

function stepBack(before: Buffer | undefined, after: Buffer): Step {
  const old = before ?? Buffer.alloc(0);
  const shorter = Math.min(old.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === after[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const removed = old.subarray(head, old.length - tail).toString("base64");
  return { before: digest(before), after: digest(after), head, tail, removed };
}
