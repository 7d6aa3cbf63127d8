import * as z from "zod/mini";

/** Where a point in a text stands, if it is within a unified diff. A point that is not has no place. */
export const DiffPlace = z.object({
  path: z.optional(z.string()),
  /** Within a hunk: for the old side and the new, the number of the next line and how many are left. */
  hunk: z.optional(z.tuple([z.number(), z.number(), z.number(), z.number()])),
  /** The start of the line that the point is in the middle of. */
  line: z.optional(z.string()),
});
export type DiffPlace = z.infer<typeof DiffPlace>;

const HUNK = /^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@/;
const FILE = /^(?:---|\+\+\+) ([^\t\r]+)/;
const HEADER_CHARS_MAX = 1024;
const PATH_CHARS_MAX = 200;

/** The place at the end of `text`, which starts at `place`. */
export function placeAfter(place: DiffPlace | undefined, text: string): DiffPlace | undefined {
  if (place === undefined && !/^[-+@]/m.test(text)) return undefined;
  const lines = ((place?.line ?? "") + text).split("\n");
  const line = lines.pop()?.slice(0, HEADER_CHARS_MAX) || undefined;
  const { path, hunk } = lines.reduce(afterLine, place ?? {});
  return path === undefined && hunk === undefined && !/^[-+@]/.test(line ?? "") ? undefined : { path, hunk, line };
}

function afterLine({ path, hunk }: DiffPlace, line: string): DiffPlace {
  if (line.startsWith("\\")) return { path, hunk };
  if (hunk !== undefined && /^([-+ ]|\r?$)/.test(line)) {
    const [oldLine, oldLeft, newLine, newLeft] = hunk;
    const [isOld, isNew] = [Number(!line.startsWith("+")), Number(!line.startsWith("-"))];
    if (oldLeft >= isOld && newLeft >= isNew) {
      if (oldLeft + newLeft === isOld + isNew) return { path };
      return { path, hunk: [oldLine + isOld, oldLeft - isOld, newLine + isNew, newLeft - isNew] };
    }
  }
  const [, oldStart, oldCount = "1", newStart, newCount = "1"] = HUNK.exec(line) ?? [];
  if (oldStart !== undefined) {
    // A side that has no lines is given by the line before it.
    const first = (start: string | undefined, count: string): number => Number(start) + Number(count === "0");
    return { path, hunk: [first(oldStart, oldCount), Number(oldCount), first(newStart, newCount), Number(newCount)] };
  }
  const [, name] = FILE.exec(line) ?? [];
  if (name === "/dev/null") return line.startsWith("+") ? { path } : {};
  return {
    path: name
      ?.replace(/^("?)[ab]\//, "$1")
      .slice(-PATH_CHARS_MAX)
      .toWellFormed(),
  };
}

/** What must stand before `text`, which starts at `place`, for it to be read without what came earlier. */
export function leadIn(place: DiffPlace | undefined, text: string): string {
  const { path, hunk, line = "" } = place ?? {};
  const diff = path === undefined ? "The diff" : `The diff of ${path}`;
  const start = line + text.slice(0, 4);
  if (hunk === undefined || !/^[-+ \\\r\n]/.test(start)) {
    return path !== undefined && /^(@@ -|\+\+\+ |\\ )/.test(start) ? `[${diff} goes on.]\n${line}` : "";
  }
  const [oldLine, oldLeft, newLine, newLeft] = hunk;
  const range = (next: number, left: number): string => `${left === 0 ? next - 1 : next},${left}`;
  const header = `@@ -${range(oldLine, oldLeft)} +${range(newLine, newLeft)} @@`;
  return line === "" ? `[${diff} goes on.]\n${header}\n` : `[${diff} goes on, in mid-line.]\n${header}\n${line[0]}`;
}

/** As in "src/a.ts, line 12", for a point in a hunk. */
export function lineAt(place: DiffPlace | undefined, text: string): string | undefined {
  if (place?.hunk === undefined) return undefined;
  const [oldLine, , newLine] = place.hunk;
  const line = (place.line ?? text).startsWith("-") ? `removed line ${oldLine}` : `line ${newLine}`;
  return place.path === undefined ? line : `${place.path}, ${line}`;
}
