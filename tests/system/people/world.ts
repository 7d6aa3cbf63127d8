import { randomUUID } from "node:crypto";
import { toolRuntime } from "../../../shared/runtime/calls/runtime.ts";
import { forget, planForPerson } from "../../../shared/runtime/operate/forget.ts";
import { toolSchedules } from "../../../shared/runtime/schedules/schedules.ts";
import { updateRegister } from "../../../shared/storage/register.ts";
import { toolStore } from "../../../shared/storage/store.ts";
import { Memories } from "../../../shared/tools/memory/memories.ts";
import { collect, setUp, tool } from "../../support/agents.ts";

const idle = tool("idle", () => "");
const { signal } = new AbortController();
export const memoriesIn = (store) =>
  new Memories({ store, embed: async () => undefined, signal: new AbortController().signal }, new Map(), 1000);

/** `{ ana: "a b" }` lists ana with the ids `http:a` and `http:b`. */
const peopleOf = (short) =>
  Object.fromEntries(
    Object.entries(short).map(([name, ids]) => [
      name,
      { ids: ids.split(" ").map((id) => (id.includes(":") ? id : `http:${id}`)) },
    ]),
  );

/** An agent's storage, as its tools see it. Each `ctx` stands for a call in a process of its own. */
export function world(people = {}, limits = {}) {
  const { bot, agent: first } = setUp([], { limits });
  const { cloud } = bot.host;
  const ports = cloud.ports();
  let agent = { ...first, people: peopleOf(people) };
  const scopeOf = (account) => ({
    ref: { agent: "test", session: `http:${account}`, epoch: 1 },
    surroundings: { origin: { sender: { id: `http:${account}` }, replyTo: null, hops: 0 }, state: [] },
  });
  const ctx = (account, storage = ports) =>
    toolRuntime(idle, { ...scopeOf(account), agent, storage, id: randomUUID(), secrets: {}, signal }).ctx;
  /** As release 15aafb6 has it: all under the name, or under the id of someone who has none. */
  const oldCtx = (label, account) => {
    const { ref, surroundings } = scopeOf(account);
    const belongings = async () => ({ labels: [label], reminderLabels: [label], hasReminder: () => true });
    const scope = {
      ports,
      limits: agent.limits,
      name: ref,
      person: {},
      belongings,
      surroundings,
      callId: randomUUID(),
    };
    return { store: toolStore(ports, "test", label), schedules: toolSchedules(scope) };
  };
  return {
    ...{ bot, cloud, ports, ctx, oldCtx },
    agent: () => agent,
    deploy: (next) => (agent = { ...agent, people: peopleOf(next) }),
    sweep: () => updateRegister(ports, agent),
    forget: async (given) => forget(ports, "test", await planForPerson(ports, agent, given)),
  };
}

/** Keeps a word as a value, as a memory and as a reminder. */
export async function keep({ store, schedules }, word) {
  await store.put(`note/${word}`, word);
  await memoriesIn(store).remember(word);
  await schedules.create({ text: word, every: "1d" });
}

/** The words that are found in all three ways. It gives the three lists if they differ. */
export async function seen({ store, schedules }) {
  const [values, memories, reminders] = [
    (await store.list({ prefix: "note/" })).entries.map(({ value }) => value),
    (await memoriesIn(store).recall("")).found.map(({ text }) => text),
    (await schedules.list()).map(({ text }) => text),
  ].map((words) => words.sort().join(" "));
  return values === memories && values === reminders ? values : { values, memories, reminders };
}

/** Ports that count requests to the table, and the items that come back. `wait` comes before each. */
export function counted(ports, wait = async () => {}) {
  const used = { requests: 0, items: 0 };
  const table = {
    async *query(key, pageSize) {
      await wait();
      used.requests++;
      let index = 0;
      const items = await collect(ports.table.query(key));
      for (const item of items) {
        if (index++ % pageSize === 0) used.items += Math.min(pageSize, items.length - index + 1);
        yield item;
      }
    },
  };
  for (const method of ["get", "put", "delete", "add", "peek"]) {
    table[method] = async (...args) => {
      await wait();
      used.requests++;
      const result = await ports.table[method](...args);
      if (method === "get" && result) used.items++;
      return result;
    };
  }
  return { used, ports: { ...ports, table } };
}
