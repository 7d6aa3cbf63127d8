const lasts = new Map<unknown, Promise<unknown>>();

/** Runs `work` once all earlier work with the same key has ended. */
export async function inTurn<Result>(key: unknown, work: () => Promise<Result>): Promise<Result> {
  const mine = (lasts.get(key) ?? Promise.resolve()).then(work, work);
  lasts.set(key, mine);
  try {
    return await mine;
  } finally {
    if (lasts.get(key) === mine) lasts.delete(key);
  }
}
