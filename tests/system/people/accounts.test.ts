import { describe, expect, test } from "vitest";
import { findPerson, hasBelongings } from "../../../shared/runtime/operate/person.ts";
import { spendKey } from "../../../shared/storage/keys.ts";
import { noteAlias } from "../../../shared/storage/register.ts";
import { scan } from "../../shared/runtime/operate/stored.ts";
import { counted, keep, memoriesIn, seen, world } from "./world.ts";

const all = async ({ ctx }, accounts) => {
  const found = [];
  for (const account of accounts) found.push(await seen(ctx(account)));
  return found;
};
const alias = (w, listed, own) => noteAlias(w.ports, w.agent(), { session: "s", epoch: 1 }, { listed, own });

describe.each(["this release", "format 1"])("what %s stored", (release) => {
  /** Accounts a and b each keep their letter. Only a sweep runs between that and the next deploy. */
  async function after(people) {
    const w = world(people);
    for (const account of "ab") {
      const name = Object.keys(people).find((each) => people[each].split(" ").includes(account));
      await keep(release === "format 1" ? w.oldCtx(name ?? `http:${account}`, account) : w.ctx(account), account);
    }
    await w.sweep();
    return w;
  }
  const two = { ana: "a", bo: "b" };

  test.each([
    ["nothing changes", two, [two], ["a", "b", ""]],
    ["they are listed", {}, [two], ["a", "b", ""]],
    ["they are renamed", two, [{ anna: "a", bob: "b" }], ["a", "b", ""]],
    ["they are unlisted", two, [{}], ["a", "b", ""]],
    ["they are unlisted, and listed again", two, [{}, { x: "a", y: "b" }], ["a", "b", ""]],
    ["they swap names", two, [{ ana: "b", bo: "a" }], ["a", "b", ""]],
    ["a newcomer gets a freed name", two, [{ ana: "c", bo: "b" }], ["a", "b", ""]],
    ["a newcomer gets the name of someone renamed", two, [{ anna: "a", ana: "c" }], ["a", "b", ""]],
    ["an account is added", two, [{ ana: "c a", bo: "b" }], ["a", "b", "a"]],
    ["accounts are reordered", { ana: "a b" }, [{ ana: "b a" }], ["a b", "a b", ""]],
    ["an idle account is removed", { ana: "c a", bo: "b" }, [two], ["a", "b", ""]],
    ["two unlisted accounts are joined", {}, [{ ana: "a b" }], ["a b", "a b", ""]],
    ["two people are joined", two, [{ ana: "a b" }], ["a b", "a b", ""]],
    ["two people are joined under a third name", two, [{ cy: "b a" }], ["a b", "a b", ""]],
    ["unlisted accounts are joined and split", {}, [{ ana: "a b" }, {}], ["a", "b", ""]],
    ["people are joined and split", two, [{ ana: "a b" }, two], ["a", "b", ""]],
    ["people are joined, and split with names swapped", two, [{ ana: "a b" }, { ana: "b", bo: "a" }], ["a", "b", ""]],
  ])("follows its accounts when %s", async (_name, before, changes, expected) => {
    const w = await after(before);
    for (const people of changes) {
      w.deploy(people);
      await all(w, "cba");
    }
    expect(await all(w, "abc")).toEqual(expected);

    // To forget one leaves nothing of theirs, and all of everyone else's.
    await w.forget("http:a");
    expect(await all(w, "abc")).toEqual(expected.map((words) => (words.includes("a") ? "" : words)));
    expect(scan(w.cloud).text).not.toMatch(/"a"/);
  });

  test("stays with a person who replaces an account, but for the reminders that would wake it", async () => {
    const w = await after(two);
    w.deploy({ ana: "a c" });
    await w.sweep();
    w.deploy({ ana: "c" });
    expect(await all(w, "ca")).toEqual([
      { values: "a", memories: "a", reminders: "" },
      { values: "", memories: "", reminders: "a" },
    ]);
    await w.forget("ana");
    const [{ id }] = await w.ctx("a").schedules.list();
    expect([await w.ctx("c").schedules.cancel(id), await w.ctx("a").schedules.cancel(id)]).toEqual([false, true]);
  });

  test("is found by format 1, with all that follows, while people is the same", async () => {
    const w = await after({ ana: "c a" });
    await keep(w.ctx("c"), "c");
    await keep(w.ctx("b"), "d");
    expect([await seen(w.oldCtx("ana", "a")), await seen(w.oldCtx("http:b", "b"))]).toEqual(["a c", "b d"]);
  });

  test("is forgotten by the name that someone had last, and not by a newcomer's", async () => {
    const w = await after(two);
    w.deploy({ bo: "c" });
    await keep(w.ctx("c"), "c");
    await w.forget("bo");
    expect(await all(w, "abc")).toEqual(["a", "b", ""]);
    await w.forget("ana");
    expect(await all(w, "abc")).toEqual(["", "b", ""]);
    expect(scan(w.cloud).text).not.toMatch(/http:a|"ana"/);
    expect(await hasBelongings(w.ports, "test", await findPerson(w.ports, w.agent(), "ana"))).toBe(false);
  });
});

test("anyone's use of the store ties each name to its accounts", async () => {
  const w = world({ ana: "a" });
  await keep(w.oldCtx("ana", "a"), "a");
  await w.ctx("stranger").store.get("key");
  w.deploy({ anna: "a", ana: "c" });
  expect(await all(w, "ca")).toEqual(["", "a"]);
});

test("what is under a name that the register never saw goes only to whoever is given it", async () => {
  const w = world({ anna: "a" });
  await keep(w.oldCtx("ana", "a"), "a");
  await w.sweep();
  w.deploy({ anna: "a", ana: "c" });
  expect(await all(w, "ca")).toEqual(["", ""]);
  w.deploy({ anna: "a former-name:ana", ana: "c former-name:anna" });
  await keep(w.ctx("a"), "b");
  expect(await all(w, "ca")).toEqual(["", "a b"]);
});

test("what is written while accounts are joined stays with the account that wrote first", async () => {
  const w = world({ ana: "a b" });
  await seen(w.ctx("a"));
  await keep(w.ctx("b"), "b");
  w.deploy({});
  expect(await all(w, "ab")).toEqual(["", "b"]);
});

test("a memory that both accounts hold is one, and is forgotten on both", async () => {
  const w = world();
  const remember = (account) => memoriesIn(w.ctx(account).store).remember("Likes oolong.");
  const [{ id }] = [await remember("a"), await remember("b")];
  w.deploy({ ana: "a b" });
  await remember("a");
  expect((await memoriesIn(w.ctx("a").store).recall("")).total).toBe(1);
  expect(await memoriesIn(w.ctx("b").store).forget(id)).toBe(true);
  expect(scan(w.cloud).text).not.toMatch("oolong");
});

test("what a call that began before a listing stores after it is found", async () => {
  const w = world();
  const early = w.ctx("a");
  await seen(early);
  w.deploy({ ana: "a" });
  await seen(w.ctx("a"));
  await keep(early, "a");
  await w.bot.host.clock.tick(w.bot.clock.now() + 15 * 60_000);
  expect(await seen(w.ctx("a"))).toBe("a");
});

describe("someone who is listed by an alias", () => {
  async function listed() {
    const w = world();
    await keep(w.ctx("own"), "before");
    w.deploy({ ana: "alias" });
    await alias(w, "http:alias", "http:own");
    await keep(w.ctx("alias"), "since");
    return w;
  }

  test.each([
    [{ ana: "alias" }, "alias"],
    [{}, "own"],
    [{ anna: "own" }, "own"],
  ])("has all their data when people is %j", async (people, account) => {
    const w = await listed();
    w.deploy(people);
    expect(await seen(w.ctx(account))).toBe("before since");
  });

  test("gives nothing new to one who comes with their old id and without the alias", async () => {
    expect(await seen((await listed()).ctx("own"))).toBe("before");
  });

  test.each(["ana", "http:alias", "http:own"])("is forgotten whole as %s, with their counters", async (given) => {
    const w = await listed();
    for (const id of ["ana", "http:alias", "http:own", "http:bo"])
      await w.ports.table.add(spendKey("test", "2030", id), 1);
    await w.forget(given);
    expect(scan(w.cloud).kinds).toEqual(["people#", "spend#"]);
    expect(scan(w.cloud).text).not.toMatch("http:own");
  });
});

test.each([[{}], [{ ana: "a b c" }]])(
  "with the people %j, a call pays one read more, and only if it asks",
  async (people) => {
    const w = world(people);
    await w.ctx("a").store.put("key", 1);
    const { used, ports } = counted(w.ports);
    const { store } = w.ctx("a", ports);
    await store.agent.get("key");
    expect(used.requests).toBe(1);
    await Promise.all([store.get("key"), store.get("missing"), store.list()]);
    expect(used.requests).toBe(1 + 3 + 1);
  },
);
