import { setImmediate } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { MemoryBlobs, MemoryTable } from "../../../shared/storage/memory.ts";
import { toolStore } from "../../../shared/storage/store.ts";
import { Memories } from "../../../shared/tools/memory/memories.ts";
import { Random } from "../../simulation/random.ts";
import { gate } from "../../support/agents.ts";
import { byTopic, facts } from "./memory-facts.ts";

function newStore() {
  let writes = 0;
  return toolStore(
    { table: new MemoryTable(), blobs: new MemoryBlobs(), randomId: () => String(writes++) },
    "test",
    "ana",
  );
}
const embedder =
  (model, embed = byTopic) =>
  async (texts) => ({ model, vectors: await embed(texts) });
/** Each stands for a process of its own. */
const open = (store, embed = async () => undefined) =>
  new Memories({ store, embed, signal: new AbortController().signal }, new Map(), 1000);
const textsIn = async (memories, query = "") => (await memories.recall(query)).found.map(({ text }) => text);
const everything = async (store) => JSON.stringify(await store.list({ limit: 1000 }));
const around = (store, wrap) => ({
  get: (...args) => wrap(() => store.get(...args), "get"),
  put: (...args) => wrap(() => store.put(...args), "put"),
  delete: (...args) => wrap(() => store.delete(...args), "delete"),
  list: (...args) => wrap(() => store.list(...args), "list"),
});

test("of two memories of one millisecond, the one that was kept later comes first", async () => {
  const now = vi.spyOn(Date, "now").mockReturnValue(1);
  onTestFinished(() => now.mockRestore());
  const memories = open(newStore());
  for (const text of ["Likes tea.", "Likes green tea best."]) await memories.remember(text);
  expect((await memories.recall("tea")).shown(5).map(({ text }) => text)).toEqual([
    "Likes green tea best.",
    "Likes tea.",
  ]);
});

test("a memory on a full page can be told again", async () => {
  const memories = open(newStore());
  for (const text of facts(32)) await memories.remember(text);
  const now = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 1000);
  onTestFinished(() => now.mockRestore());
  await memories.remember("Fact 0.");
  expect(await textsIn(memories)).toEqual(["Fact 0.", ...facts(32).slice(1).reverse()]);
});

describe("keywords", () => {
  const KNOWN = [
    "我对花生过敏",
    "他养了一只猫",
    "公司在上海浦东",
    "Lives at Café Müller",
    "Has two allergies",
    "用iPhone15拍照",
    "コーヒーが好き",
  ];
  test.each([
    ["这个菜里有花生吗？", [0]],
    ["猫", [1]],
    ["去浦东怎么走", [2]],
    ["我的是什么", []],
    ["where am I living?", [3]],
    ["ＣＡＦＥ muller", [3]],
    ["allergy", [4]],
    ["iphone15", [5]],
    ["コーヒーを飲む", [6]],
    ["what is the .* (", []],
  ])("%s finds %j", async (query, expected) => {
    const memories = open(newStore());
    for (const text of KNOWN) await memories.remember(text);
    expect(await textsIn(memories, query)).toEqual(expected.map((index) => KNOWN[index]));
  });

  test("a rare word counts for more than a frequent one", async () => {
    const memories = open(newStore());
    for (const text of ["Plays oboe", "Likes tea", "Likes rain", "Likes maps"]) await memories.remember(text);
    expect((await textsIn(memories, "likes oboe"))[0]).toBe("Plays oboe");
  });
});

describe("in the store", () => {
  test.each([1, 2, 3])("writers that interleave and die lose nothing and double nothing (seed %i)", async (seed) => {
    const random = new Random(seed);
    const store = newStore();
    const shaky = around(store, async (perform) => {
      while (random.chance(0.6)) await setImmediate();
      const result = await perform();
      if (random.chance(0.05)) throw new Error("killed");
      return result;
    });
    const retried = (act) =>
      act(open(shaky)).catch((error) => (error.message === "killed" ? retried(act) : Promise.reject(error)));
    const watcher = open(store);
    await Promise.all(
      facts(60).map(async (text, index) => {
        const { id } = await retried((memories) => memories.remember(text));
        expect(await textsIn(watcher)).toContain(text);
        if (index % 3 === 0) await retried((memories) => memories.forget(id));
      }),
    );
    const kept = facts(60)
      .filter((_, index) => index % 3 !== 0)
      .sort();
    for (const reader of [watcher, open(store)]) expect((await textsIn(reader)).sort()).toEqual(kept);
  });

  test.each([1, 2, 3])(
    "a forget that dies after write %i counts at once, and its retry erases the text",
    async (last) => {
      const store = newStore();
      const warm = open(store);
      const { id } = await warm.remember("Likes oolong.");
      expect(await textsIn(warm)).toHaveLength(1);
      let writes = 0;
      const dying = around(store, async (perform, action) => {
        const result = await perform();
        if (action === "put" && ++writes === last) throw new Error("killed");
        return result;
      });
      await expect(open(dying).forget(id)).rejects.toThrow("killed");
      expect(await textsIn(warm)).toEqual([]);
      await open(store).forget(id);
      expect(await everything(store)).not.toMatch("oolong");
    },
  );

  test("a warm process reads the head, and only the pages that changed", async () => {
    const store = newStore();
    for (const text of facts(70)) await open(store).remember(text);
    const get = vi.fn(store.get);
    const reader = open({ get });
    const cost = async () => {
      get.mockClear();
      await reader.recall("fact");
      return get.mock.calls.length;
    };
    expect([await cost(), await cost()]).toEqual([4, 1]);
    await open(store).remember("One more.");
    expect(await cost()).toBe(2);
  });

  test("after a change of model, keywords find everything and new vectors come a page at a time", async () => {
    const store = newStore();
    for (const text of ["Likes oolong.", ...facts(39)]) await open(store, embedder("old")).remember(text);
    const memories = open(
      store,
      embedder("new", (texts) => byTopic(texts).map((vector) => vector.reverse())),
    );
    expect(await textsIn(memories, "oolong")).toEqual(["Likes oolong."]);
    expect(await textsIn(memories, "pet")).toEqual([]);
    for (const remark of [/^40 of 40 .* keywords alone/, /^(8|32) of 40/]) {
      const recalled = await memories.recall("drink");
      expect(recalled.remark).toMatch(remark);
      await recalled.renew();
    }
    expect(await memories.recall("drink")).toMatchObject({ total: 40, found: [{ text: "Likes oolong." }] });
    expect((await memories.recall("drink")).remark).toBeUndefined();
  });

  test("what is forgotten while its vector is being renewed stays forgotten", async () => {
    const [store, slow] = [newStore(), gate()];
    const { id } = await open(store).remember("Likes oolong.");
    const embed = (texts) => (texts[0] === "drink" ? byTopic(texts) : slow.opened.then(() => byTopic(texts)));
    const renewing = (await open(store, embedder("new", embed)).recall("drink")).renew();
    await open(store).forget(id);
    slow.open();
    await renewing;
    expect(await everything(store)).not.toMatch("oolong");
  });

  test("a page of the longest texts can take the longest vectors", async () => {
    const store = newStore();
    for (const text of facts(32)) await open(store).remember(text.padEnd(500, "茶"));
    const memories = open(
      store,
      embedder("m".repeat(200), (texts) => texts.map(() => Array(4096).fill(1))),
    );
    await (await memories.recall("tea")).renew();
    expect((await memories.recall("tea")).remark).toBeUndefined();
  });

  async function stored(pages) {
    const store = newStore();
    for (const [index, memories] of pages.entries())
      await store.put(`memory/page/${index}`, { format: 1, revision: "r", memories });
    await store.put("memory/head", { format: 1, id: "h", revisions: pages.map(() => "r") });
    return store;
  }

  test("format 1 stays readable", async () => {
    const store = await stored([[{ id: "a", text: "Likes oolong.", atMs: 1, vector: { model: "m", bytes: "fwAA" } }]]);
    const pending = { page: 0, from: "r", put: [{ id: "b", text: "Has a cat.", atMs: 2 }], drop: [] };
    await store.put("memory/head", { format: 1, id: "h", revisions: ["s"], pending });
    expect(await textsIn(open(store, embedder("m")), "drink")).toEqual(["Likes oolong."]);
    expect(await textsIn(open(store))).toEqual(["Has a cat.", "Likes oolong."]);
  });

  test("memory 10,001 is refused until one is forgotten", async () => {
    const all = facts(10_000).map((text) => ({ id: text, text, atMs: 0 }));
    const memories = open(await stored(Array.from({ length: 313 }, (_, page) => all.slice(page * 32, page * 32 + 32))));
    await expect(memories.remember("More.")).rejects.toThrow(/10,000 memories, which is the limit. Forget some/);
    await memories.forget("Fact 7.");
    await memories.remember("More.");
    expect(await memories.recall("more")).toMatchObject({ total: 10_000, found: [{ text: "More." }] });
  });

  test("the limit holds for writers side by side, and each is told the truth", async () => {
    const all = facts(9980).map((text) => ({ id: text, text, atMs: 0 }));
    const store = await stored(Array.from({ length: 312 }, (_, page) => all.slice(page * 32, page * 32 + 32)));
    const cache = new Map();
    const warm = () =>
      new Memories({ store, embed: async () => undefined, signal: new AbortController().signal }, cache, 1000);
    await warm().recall("");
    const texts = facts(50).map((text) => `New ${text}`);
    const results = await Promise.allSettled(texts.map((text) => warm().remember(text)));
    const kept = texts.filter((_, index) => results[index].status === "fulfilled");
    expect(results.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(30).fill("E_MEMORY_FULL"));
    expect((await textsIn(open(store))).filter((text) => text.startsWith("New")).sort()).toEqual(kept.sort());
  });

  test("a request whose call died does not bring back what is forgotten after it", async () => {
    const store = newStore();
    const { id } = await open(store).remember("Likes oolong.");
    await store.put("memory/queue/1-dead", { format: 1, id, memory: { id, text: "Likes oolong.", atMs: 1 } });
    await store.put("memory/writer", {});
    expect(await open(store).forget(id)).toBe(true);
    await open(store).remember("Has a cat.");
    expect(await everything(store)).not.toMatch(/oolong|queue|writer/);
  });

  test.each([
    ["memory/head", { format: 2 }, /format 2.*Upgrade/],
    ["memory/page/0", "junk", /damaged or missing/],
    ["memory/page/0", undefined, /damaged or missing/],
  ])("%s holding %j is reported and not written over", async (key, value, problem) => {
    const store = await stored([[]]);
    await (value === undefined ? store.delete(key) : store.put(key, value));
    const before = await everything(store);
    await expect(open(store).remember("More.")).rejects.toThrow(problem);
    expect(await everything(store)).toBe(before);
  });
});
