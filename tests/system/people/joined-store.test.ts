import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Random } from "../../simulation/random.ts";
import { counted, world } from "./world.ts";

async function joined(values) {
  const w = world();
  for (const [account, entries] of Object.entries(values))
    for (const [key, value] of Object.entries(entries)) await w.ctx(account).store.put(key, value);
  w.deploy({ ana: "a b" });
  return w;
}
const read = async (w, account, key) => (await w.ctx(account).store.get(key))?.value;

function shaky(w, seed) {
  const random = new Random(seed);
  return counted(w.ports, async () => {
    while (random.chance(0.6)) await setImmediate();
  }).ports;
}

test("a key that both hold has one value, in whatever order they are listed, and each has its own again apart", async () => {
  const w = await joined({ a: { key: "a" }, b: { key: "b" } });
  expect([await read(w, "b", "key"), await read(w, "a", "key")]).toEqual(["a", "a"]);
  w.deploy({ anna: "b a" });
  expect(await read(w, "b", "key")).toBe("a");
  w.deploy({});
  expect([await read(w, "b", "key"), await read(w, "a", "key")]).toEqual(["b", "a"]);
});

test("what was written while listed stays the latest value", async () => {
  const w = await joined({ a: { key: 1 } });
  await w.ctx("a").store.put("key", 2);
  w.deploy({});
  expect(await read(w, "a", "key")).toBe(2);
  await w.ctx("a").store.put("key", 3);
  w.deploy({ anna: "a" });
  expect(await read(w, "a", "key")).toBe(3);
});

test.each([1, 2, 3, 100])("list gives each key once and in order, %i at a time", async (limit) => {
  const w = await joined({ a: { k1: "a", k3: "a", "k😀": "a", z: "a" }, b: { k2: "b", k3: "b", "k\uffff": "b" } });
  const { store } = w.ctx("b");
  await store.put("k2", "new");
  const found = [];
  let after: string | undefined;
  do {
    const page = await store.list({ prefix: "k", limit, after });
    expect(page.entries.length).toBeLessThanOrEqual(limit);
    found.push(...page.entries.map(({ key, value }) => `${key}=${value}`));
    after = page.next;
  } while (after !== undefined);
  expect(found).toEqual(["k1=a", "k2=new", "k3=a", "k\uffff=b", "k😀=a"]);
});

test.each([1, 2, 3, 4])("swaps from both accounts lose no update (seed %i)", async (seed) => {
  const w = await joined({ a: { both: 0 }, b: { both: 100, one: 0 } });
  const ports = shaky(w, seed);
  const raise = async (account, key) => {
    const { store } = w.ctx(account, ports);
    for (;;) {
      const entry = await store.get(key);
      if (await store.put(key, (entry?.value ?? 0) + 1, { ifVersion: entry?.version })) return;
    }
  };
  const keys = ["both", "one", "none"];
  await Promise.all([w.ctx("a").store.put("first", 1), w.bot.clock.advance(1000)]);
  await Promise.all(keys.flatMap((key) => [..."abababab"].map((account) => raise(account, key))));
  expect(await Promise.all(keys.map((key) => read(w, "a", key)))).toEqual([8, 8, 8]);
});

test("a swap that meets a delete never outlasts it", async () => {
  for (let seed = 0; seed < 40; seed++) {
    const w = await joined({ a: { key: "a" }, b: { key: "b" } });
    if (seed % 2) await w.ctx("a").store.put("key", "home");
    const { version } = await w.ctx("a").store.get("key");
    const ports = shaky(w, seed);
    await Promise.all([
      w.ctx("a", ports).store.put("key", "swapped", { ifVersion: version }),
      w.ctx("b", ports).store.delete("key"),
    ]);
    expect(await read(w, "a", "key"), `seed ${seed}`).toBeUndefined();
  }
});

test("a delete that is cut off never uncovers an older value", async () => {
  for (let cut = 0, wasCut = true; wasCut; cut++) {
    const w = await joined({ a: { key: "a" }, b: { key: "b" } });
    await w.ctx("a").store.put("key", "latest");
    let calls = 0;
    const { ports } = counted(w.ports, () => (calls++ < cut ? undefined : Promise.reject(new Error("cut"))));
    wasCut = await w
      .ctx("a", ports)
      .store.delete("key")
      .then(
        () => false,
        () => true,
      );
    expect(await read(w, "b", "key")).toBe(wasCut ? "latest" : undefined);
  }
});
