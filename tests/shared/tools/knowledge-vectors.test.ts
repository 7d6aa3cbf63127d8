import { randomUUID } from "node:crypto";
import { afterEach, expect, test, vi } from "vitest";
import { scriptedModel, testAgent } from "../../../infra/testing/index.ts";
import { rememberBuiltValues } from "../../../shared/agent/build-time.ts";
import { asToolReturn } from "../../../shared/agent/tool-return.ts";
import { systemClock } from "../../../shared/base/time/clock.ts";
import { defineAgent } from "../../../shared/index.ts";
import { MemoryBlobs, MemoryTable } from "../../../shared/storage/memory.ts";
import { toolStore } from "../../../shared/storage/store.ts";
import { knowledge } from "../../../shared/tools/index.ts";
import { gate, resultsIn } from "../../support/agents.ts";
import { folderWith } from "../../support/folders.ts";

const HELP = { "a.md": "# Refunds\nWithin 30 days.", "b.md": "# Parcels\nBy rail." };
const REFUNDS = "[a.md › Refunds]\nWithin 30 days.";
const vectorOf = (text) => (/Refunds|money/.test(text) ? [1, 0] : [0, 1]);
const sections = (length) => Array.from({ length }, (_, at) => `# H${at}\nText ${at}.`).join("\n");

/** A stage's store and provider. Each `deploy` is a new process, and gives its search. */
function stage() {
  const storage = { table: new MemoryTable(), blobs: new MemoryBlobs(), clock: systemClock, randomId: randomUUID };
  const store = toolStore(storage, "own", undefined);
  const provider = { model: "one", embedded: [], check() {}, vectorOf };
  async function embed(texts, { isShared }) {
    await provider.check(texts, isShared);
    if (isShared) provider.embedded.push(...texts);
    return { model: provider.model, vectors: texts.map(provider.vectorOf) };
  }
  function deploy(files) {
    rememberBuiltValues();
    const tool = knowledge({ folder: folderWith(files) });
    const ctx = { embed, store: { agent: store }, signal: new AbortController().signal };
    return async (query) => asToolReturn(await tool.run({ query }, ctx)).origin;
  }
  const stored = async () => (await store.list({ limit: 1000 })).entries.flatMap(({ value }) => value.vectors ?? []);
  return { provider, deploy, stored };
}

afterEach(() => vi.useRealTimers());

test("meaning finds what no keyword does, and the documents are not charged to whoever asks first", async () => {
  const call = { call: "search_knowledge", input: { query: "money" } };
  const model = scriptedModel([call, "Done.", "Again."]);
  const folder = folderWith({ ...HELP, "long.md": "Leaves and water. ".repeat(5000) });
  const agent = defineAgent({ name: "own", tools: [knowledge({ folder })], limits: { tokensPerPersonPerDay: 10_000 } });
  const bot = testAgent(agent, { model, embed: (texts) => texts.map(vectorOf) });
  expect([await bot.send("Go.", { user: "bo" }), await bot.send("More.", { user: "bo" })]).toEqual([
    ["Done."],
    ["Again."],
  ]);
  expect(resultsIn(model.requests[1])).toEqual([REFUNDS]);
});

test("a deploy embeds only what changed, and drops what is gone", async () => {
  const { provider, deploy, stored } = stage();
  const search = deploy(HELP);
  expect([await search("money"), await search("money"), await deploy(HELP)("money")]).toEqual(Array(3).fill(REFUNDS));
  expect(provider.embedded.splice(0)).toHaveLength(2);

  const changed = { "moved/a.md": HELP["a.md"], "b.md": "# Parcels\nBy sea." };
  expect(await deploy(changed)("money")).toContain("moved/a.md");
  expect(await deploy(changed)("money")).toContain("moved/a.md");
  expect([provider.embedded.splice(0), (await stored()).length]).toEqual([["Parcels\nBy sea."], 2]);

  provider.model = "two";
  await deploy(changed)("money");
  expect([provider.embedded.length, (await stored()).length]).toEqual([2, 2]);
});

test("long vectors are spread over values that fit the store", async () => {
  const { provider, deploy, stored } = stage();
  provider.vectorOf = (text) => Array.from({ length: 4096 }, (_, at) => vectorOf(text)[at % 2]);
  expect(await deploy({ ...HELP, "c.md": sections(100) })("money")).toBe(REFUNDS);
  expect(await stored()).toHaveLength(102);
});

test("of searches side by side, one embeds, and another process answers by keywords meanwhile", async () => {
  const { provider, deploy } = stage();
  const [begun, held, one, other] = [gate(), gate(), deploy(HELP), deploy(HELP)];
  provider.check = (_texts, isShared) => isShared && (begun.open() ?? held.opened);
  const first = Promise.all([one("money"), one("money")]);
  await begun.opened;
  expect(await other("rail")).toContain("By rail.");
  held.open();
  expect([...(await first), await other("money"), provider.embedded.length]).toEqual([REFUNDS, REFUNDS, REFUNDS, 2]);
});

test.each([
  ["every text", () => true],
  ["the passages", (isShared) => isShared],
])("while the provider refuses %s, keywords answer, and afterwards it is asked again", async (_name, refuses) => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const { provider, deploy } = stage();
  const search = deploy({ ...HELP, "c.md": sections(600) });
  let requests = 0;
  provider.check = (_texts, isShared) => {
    requests += 1;
    if (refuses(isShared)) throw new Error("Down.");
  };
  expect([await search("refund"), await search("refund")]).toEqual([REFUNDS, REFUNDS]);
  expect(requests).toBeLessThanOrEqual(14);
  provider.check = () => {};
  vi.advanceTimersByTime(31_000);
  expect(await search("money")).toBe(REFUNDS);
});

test("a provider that takes few texts at once, and refuses one of them, embeds the rest", async () => {
  const { provider, deploy, stored } = stage();
  provider.check = (texts) => {
    if (texts.length > 10 || texts.includes("H7\nText 7.")) throw new Error("Refused.");
  };
  expect(await deploy({ ...HELP, "c.md": sections(100) })("money")).toBe(REFUNDS);
  expect(await stored()).toHaveLength(101);
});
