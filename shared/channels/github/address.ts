import { detailIn } from "../../agent/courier.ts";

/** An issue or pull request and, for a review's thread, its first comment. */
export function targetOf(repository: string, number: number, threadId?: number): string {
  return [repository, number, threadId].filter((part) => part !== undefined).join("/");
}

/** Where the comments of a target are, in the API. */
export function commentsOf(target: string): { path: string; threadId?: number } {
  const [owner, name, number, thread] = target.split("/");
  const path = `/repos/${owner}/${name}/${thread === undefined ? "issues" : "pulls"}/${number}/comments`;
  return { path, threadId: thread === undefined ? undefined : Number(thread) };
}

/** What the receiver tells the courier, as JSON in `detail`. */
export interface Detail {
  /** The logins that it mentions, in small letters. Only the courier knows ours. */
  names?: string[];
  /** Its path in the API, which takes reactions. */
  path?: string;
  /** When it was written, by GitHub's clock. No reply to it is older. */
  createdAt?: string;
}

export const detailOf = detailIn<Detail>;
