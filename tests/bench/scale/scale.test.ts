import { expect, test } from "vitest";
import { count } from "./count.ts";
import { LOADS } from "./loads.ts";

const TURNS = 200;

const overIn = (rows) => rows.filter(({ share }) => share > 1);

test.each(LOADS)("$name: at 2,000 turns a second, no key or queue passes its rate", async (load) => {
  expect(overIn(await count(load, TURNS))).toEqual([]);
});

test("the count finds a key that every turn writes to, and a session that every turn goes to", async () => {
  const load = LOADS.find(({ name }) => name === "Strangers");
  const send = async (fleet, index) => {
    const { table, inbox } = fleet.ports();
    await table.add({ pk: "store#agent#agent", sk: `${index}` }, 1);
    const body = JSON.stringify({ format: 1, message: { kind: "wake", session: "chat:all" } });
    await inbox.send(body, { groupId: "all", deduplicationId: `${index}` });
    await load.send(fleet, index);
  };
  expect(overIn(await count({ ...load, send }, 20))).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ kind: "store#AGENT#agent", unit: "write units", perSecond: 2000 }),
      expect.objectContaining({ kind: "SendMessage all", unit: "calls in a group", perSecond: 2000 }),
    ]),
  );
});
