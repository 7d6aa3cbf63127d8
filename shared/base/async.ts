/** Puts off loading what most invocations never use. */
export function lazy<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

/** Groups what comes one by one, so that a caller can work on a bounded number at once. */
export async function* inBatches<T>(items: AsyncIterable<T> | Iterable<T>, size: number): AsyncGenerator<T[]> {
  let batch: T[] = [];
  for await (const item of items) {
    if (batch.push(item) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

/** Makes one call of `loadAll` for the keys that are asked for before the next await, up to `size` of them. */
export function coalesced<Key, Value>(
  loadAll: (keys: Key[]) => Promise<Value[]>,
  size: number,
): (key: Key) => Promise<Value> {
  let open: { keys: Key[]; values: Promise<Value[]> } | undefined;
  return async (key) => {
    if (open === undefined || open.keys.length === size) {
      const keys: Key[] = [];
      const values = Promise.resolve().then(() => {
        open = undefined;
        return loadAll(keys);
      });
      open = { keys, values };
    }
    const [index, { values }] = [open.keys.push(key) - 1, open];
    return (await values)[index] as Value;
  };
}

/** Makes one ordered sequence of several, which all begin at once. Of equal items, the earlier source's comes first. */
export async function* merged<T>(sources: AsyncIterable<T>[], keyOf: (item: T) => string): AsyncGenerator<T> {
  const pull = async (rest: AsyncIterator<T>): Promise<{ item: T; key: string; rest: AsyncIterator<T> }[]> => {
    const { done, value } = await rest.next();
    return done ? [] : [{ item: value, key: keyOf(value), rest }];
  };
  const heads = (await Promise.all(sources.map((source) => pull(source[Symbol.asyncIterator]())))).flat();
  while (heads.length > 0) {
    const least = heads.reduce((a, b) => (b.key < a.key ? b : a));
    yield least.item;
    heads.splice(heads.indexOf(least), 1, ...(await pull(least.rest)));
  }
}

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
