import * as z from "zod/mini";

/** One of a session's files. Its bytes never change, and lie in the object `blob`. */
export const StoredFile = z.object({
  name: z.string(),
  type: z.string(),
  size: z.number(),
  blob: z.string(),
  /** A script wrote it, so the next that one writes under its name is a new version of it. */
  isDraft: z.optional(z.literal(true)),
  /** A chat is to show it, and may compress it for that. */
  isPicture: z.optional(z.literal(true)),
  /** It is the session's only until its turn ends. */
  personal: z.optional(z.literal(true)),
});
export type StoredFile = z.infer<typeof StoredFile>;

export const Files = z.optional(z.array(StoredFile));

/** A file as tools are shown it. An image that came with no name was stored with no size. */
export const ListedFile = z.extend(z.pick(StoredFile, { name: true, type: true, blob: true }), {
  size: z.optional(z.number()),
});
export type ListedFile = z.infer<typeof ListedFile>;

/** Gives an address for a download. Undefined for a file that belongs to another session, as a sub-agent's may. */
export type Linker = (file: StoredFile) => string | undefined;

/** Older files leave the list, and stay stored with their session. */
export const FILES_MAX = 100;

/** Only a draft is ever replaced. */
export function withFiles(
  files: StoredFile[] | undefined,
  added: readonly StoredFile[] = [],
): StoredFile[] | undefined {
  if (added.length === 0) return files;
  const all = [...(files ?? []), ...added];
  const isReplaced = (old: StoredFile, index: number): boolean =>
    all
      .slice(index + 1)
      .some((next) => next.blob === old.blob || (next.isDraft && old.isDraft && next.name === old.name));
  return all.filter((file, index) => !isReplaced(file, index)).slice(-FILES_MAX);
}
