import { beforeAll, expect, test } from "vitest";
import { inBatches } from "../../../shared/base/async.ts";
import { digestOf } from "../../../shared/engine/seen.ts";
import { toolCache } from "../../../shared/storage/cache.ts";
import { recordKey } from "../../../shared/storage/keys.ts";
import { Logs, WriteConflict } from "../../../shared/storage/log.ts";
import { toolStore } from "../../../shared/storage/store.ts";
import { FORMAT_MAX } from "../../../shared/storage/version.ts";
import { collect } from "../../support/agents.ts";
import { onEachImplementation } from "./implementations.ts";

const item = (pk, sk, attempt, bytes = 1) => ({ pk, sk, attempt, format: 1, body: new Uint8Array(bytes) });
const received = (id, text = id) => ({
  kind: "received",
  message: {
    id,
    kind: "message",
    sender: { id: "http:" },
    replyTo: null,
    parts: [{ kind: "text", text }],
    hops: 0,
    atMs: 0,
  },
});

onEachImplementation((name, start) => {
  const ports = {};
  beforeAll(async () => {
    Object.assign(ports, (await start()).ports);
  });

  test("a conditional put lets one writer win, and lets the winner repeat itself", async () => {
    const put = (attempt, condition) => ports.table.put(item("race", "1", attempt), condition);
    expect(await put("early", { ifAttempt: "none" })).toBe(false);
    expect([await put("a", "if-absent"), await put("b", "if-absent"), await put("a", "if-absent")]).toEqual([
      true,
      false,
      true,
    ]);
    const swap = { ifAttempt: "a" };
    expect([await put("c", swap), await put("d", swap), await put("c", swap)]).toEqual([true, false, true]);
    expect(await ports.table.get({ pk: "race", sk: "1" })).toEqual(item("race", "1", "c"));
  });

  test("a put with no condition of its own replaces an item of any format that this release reads", async () => {
    const put = (attempt, format) => ports.table.put({ ...item("formats", "1", attempt), format }, "always");
    expect([await put("a", FORMAT_MAX), await put("b", 1), await put("c", FORMAT_MAX + 1)]).toEqual([true, true, true]);
    expect([await put("d", 1), await put("e", FORMAT_MAX)]).toEqual([false, false]);
    expect(await ports.table.get({ pk: "formats", sk: "1" })).toMatchObject({ attempt: "c", format: FORMAT_MAX + 1 });
  });

  test("a query reads every page, in order", async () => {
    const keys = Array.from({ length: 50 }, (_, index) => String(index).padStart(2, "0"));
    await Promise.all(keys.toReversed().map((sk) => ports.table.put(item("pages", sk, sk, 30_000), "always")));
    expect((await collect(ports.table.query({ pk: "pages", sk: "03" }))).map(({ sk }) => sk)).toEqual(keys.slice(3));
  });

  test("a tool's store writes conditionally, and lists by prefix in pages", async () => {
    const store = toolStore(ports, "a", "ana");
    const keys = ["", "m", "m/1", "m/2", "m/3", "m/中", "n"];
    for (const key of keys) expect(await store.put(key, { key }, { ifVersion: null })).toBe(true);
    const { version } = await store.get("m");
    const tries = [{ ifVersion: null }, { ifVersion: undefined }, { ifVersion: version }, { ifVersion: version }];
    const wins = [];
    for (const options of tries) wins.push(await store.put("m", null, options));
    expect(wins).toEqual([false, false, true, false]);

    await store.delete("m/2");
    const first = await store.list({ prefix: "m/", limit: 2 });
    expect(first).toMatchObject({ entries: [{ value: { key: "m/1" } }, { key: "m/3" }], next: "m/3" });
    expect(await store.list({ prefix: "m/", after: first.next })).toEqual({ entries: [await store.get("m/中")] });
    expect((await store.list()).entries).toHaveLength(6);
    expect((await toolStore(ports, "a", "bo").list()).entries).toEqual([]);
    await expect(store.put("k".repeat(513), 1)).rejects.toThrow(/512 bytes/);
  });

  test("processes that fill a cache at once keep it within its size, large values included", async () => {
    const open = () =>
      toolCache(ports, { agent: "a", session: "s", epoch: 1 }, { name: "t", cache: { maxSize: 3, ttlSeconds: 600 } });
    const [keys, value] = [[..."abcdef"], crypto.getRandomValues(new Uint8Array(60_000)).join()];
    await Promise.all(keys.map((key) => open().set(key, value)));
    expect((await Promise.all(keys.map((key) => open().get(key)))).filter((found) => found === value)).toHaveLength(3);
  });

  test("a blob comes back as it went in, and a missing one is named", async () => {
    await ports.blobs.put("output/a/b", Uint8Array.of(0, 255));
    expect([...(await ports.blobs.get("output/a/b"))]).toEqual([0, 255]);
    await expect(ports.blobs.get("output/a/c")).rejects.toThrow(/output\/a\/c.*missing/);
  });

  test("blobs are listed by prefix and in order, and deleting one twice is no error", async () => {
    for (const key of ["file/a/b/2", "file/a/b/1", "file/a/bb/3", "image/a/b/4"])
      await ports.blobs.put(key, Uint8Array.of(1));
    expect(await collect(ports.blobs.list("file/a/b/"))).toEqual(["file/a/b/1", "file/a/b/2"]);
    expect(await collect(ports.blobs.list("file/a/none/"))).toEqual([]);
    for (const key of ["file/a/b/1", "file/a/b/1", "file/a/none/1"]) await ports.blobs.delete(key);
    expect(await collect(ports.blobs.list("file/a/b/"))).toEqual(["file/a/b/2"]);
    await expect(ports.blobs.get("file/a/b/1")).rejects.toThrow(/missing/);
  });

  test("a blob's key may have 1,024 bytes, and no more", async () => {
    const longest = `file/${`${"k".repeat(100)}/`.repeat(10)}`.padEnd(1024, "k");
    await ports.blobs.put(longest, Uint8Array.of(1));
    const tooLong = await ports.blobs.put(`${longest}k`, Uint8Array.of(1)).catch((error) => error.name);
    expect(tooLong).toBe(name === "moto" ? undefined : "KeyTooLongError");
    await expect(ports.blobs.put("file/\ud83d", Uint8Array.of(1))).rejects.toThrow();
  });

  test("a listing of more than one page is whole, even if blobs are deleted on the way", async () => {
    const keys = Array.from({ length: 1003 }, (_, index) => `output/a/many/${1000 + index}`);
    for await (const batch of inBatches(keys, 16))
      await Promise.all(batch.map((key) => ports.blobs.put(key, Uint8Array.of(1))));
    const listed = [];
    for await (const key of ports.blobs.list("output/a/many/")) {
      listed.push(key);
      if (listed.length % 250 === 0) await ports.blobs.delete(key);
    }
    expect(listed).toEqual(keys);
  });

  test("a counter loses no addition, and is absent before the first", async () => {
    const key = { pk: "counter", sk: "day" };
    expect(await ports.table.peek(key)).toBeUndefined();
    await Promise.all([1, 2, 3, 4].map((amount) => ports.table.add(key, amount, 4_000_000_000)));
    expect((await ports.table.get(key)).total).toBe(10);
  });

  test("an item of marks keeps the latest two", async () => {
    const key = { pk: "marks", sk: "latest" };
    const seen = [];
    for (const mark of ["a", "b", "c"]) {
      await ports.table.mark(key, mark, 4_000_000_000);
      seen.push((await ports.table.peek(key)).marks);
    }
    expect(seen).toEqual([
      ["a", "a"],
      ["a", "b"],
      ["b", "c"],
    ]);
  });

  test("peeks at one moment each get their own item, also for one key twice and past a batch's size", async () => {
    await ports.table.put(item("peeked", "7", "a"), "always");
    await ports.table.add({ pk: "peeked", sk: "120" }, 5, 4_000_000_000);
    const names = [7, ...Array(150).keys()].map(String);
    const found = await Promise.all(names.map((sk) => ports.table.peek({ pk: "peeked", sk })));
    expect(found.flatMap((each, at) => (each ? `${names[at]} ${each.total ?? each.attempt}` : []))).toEqual([
      "7 a",
      "7 a",
      "120 5",
    ]);
  });

  test("a deleted item is absent, and can no longer be swapped", async () => {
    const first = { ...item("gone", "1", "a"), body: { blob: "log/a/b/c" }, expiresAtSeconds: 4_000_000_000 };
    await ports.table.put(first, "always");
    expect(await ports.table.get(first)).toEqual(first);
    await ports.table.delete(first);
    await ports.table.delete(first);
    expect(await ports.table.get(first)).toBeUndefined();
    expect(await ports.table.put(item("gone", "1", "b"), { ifAttempt: "a" })).toBe(false);
  });

  test("sort keys are in the order of their UTF-8 bytes", async () => {
    const keys = ["/Z", "/a", "/中", "/\uff01", "/😀"];
    for (const sk of keys.toReversed()) await ports.table.put(item("order", sk, "a"), "always");
    const from = async (sk) => (await collect(ports.table.query({ pk: "order", sk }, 2))).map((found) => found.sk);
    expect(await from("/")).toEqual(keys);
    // dynalite checks where a next page starts by UTF-16, so it refuses one that goes from U+E000 or above to an emoji.
    if (name === "the local services") await expect(from("/\uff01")).rejects.toThrow(/starting key/);
    else expect(await from("/\uff01")).toEqual(keys.slice(3));
  });

  test("an item over 400 KB is refused", async () => {
    await expect(ports.table.put(item("large", "1", "a", 410 * 1024), "always")).rejects.toThrow(/size|400 KB/);
  });

  // The host has no switch for Parameter Store, so beside moto this is still the stand-in.
  test.skipIf(name === "moto")("a secret is found only under its own kind", async () => {
    expect([await ports.secrets.get("tool", "KEY"), await ports.secrets.get("channel", "KEY")]).toEqual([
      "open",
      undefined,
    ]);
  });

  test("of two steps on one snapshot the second loses, and a warm log catches up", async () => {
    const [one, two] = [new Logs(ports, "a"), new Logs(ports, "a")];
    const start = await one.commit(await one.load("race"), [received("m1")]);
    await two.commit(await two.load("race"), [received("m2")]);
    await expect(one.commit(start, [received("m3")])).rejects.toThrow(WriteConflict);
    expect([...(await one.load("race")).state.seen].map(([digest]) => digest)).toEqual(["m1", "m2"].map(digestOf));
    expect((await new Logs(ports, "another").load("race")).state.seq).toBe(0);
  });

  test("a process does not keep many long sessions in memory, but keeps the latest whatever its size", async () => {
    const reads = [];
    const table = {
      ...ports.table,
      put: (...args) => ports.table.put(...args),
      query: (...args) => ports.table.query(...args),
    };
    table.get = (key) => reads.push(key.pk.split("#")[0]) && ports.table.get(key);
    const logs = new Logs({ ...ports, table }, "heavy");
    const long = { ...received("m1") };
    long.message = { ...long.message, parts: [{ kind: "text", text: "word ".repeat(2_000_000) }] };
    for (const session of ["one", "two"]) await logs.commit(await logs.load(session), [long]);
    const isWarm = async (session) => {
      reads.length = 0;
      await logs.load(session);
      return reads.length === 0;
    };
    expect([await isWarm("two"), await isWarm("one")]).toEqual([true, false]);
  });

  test.each([
    ["newer", { format: FORMAT_MAX + 1 }, /E_FORMAT_NEWER/],
    ["damaged", { body: Uint8Array.of(1, 2, 3) }, /E_DAMAGED.*cannot be decoded/],
  ])("a %s record is refused, even by a process that had the session in memory", async (session, change, error) => {
    const logs = new Logs(ports, "a");
    const { ref } = await logs.commit(await logs.load(session), [received("m1")]);
    await ports.table.put({ ...(await ports.table.get(recordKey(ref, 1))), attempt: "other", ...change }, "always");
    await expect(logs.load(session)).rejects.toThrow(error);
  });
});
