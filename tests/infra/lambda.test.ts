import { expect, onTestFinished, test } from "vitest";
import { startHost } from "../../infra/local/host.ts";
import { MemoryQueue } from "../../infra/memory/queue.ts";
import { settingsOf } from "../../infra/settings.ts";
import { defineAgent } from "../../shared/index.ts";
import { tool } from "../support/agents.ts";
import { folderWith } from "../support/folders.ts";
import { clientOf, until } from "../support/processes.ts";
import { strictModel } from "../support/strict-model.ts";

async function longTurn(allowsRecursion) {
  const model = await strictModel((_request, count) => (count > 20 ? "Done." : { call: "again" }));
  const agent = defineAgent({ name: "a", model: { id: "m", baseUrl: model.url }, tools: [tool("again", () => "ok")] });
  const settings = settingsOf(agent);
  if (!allowsRecursion) settings.functions.step.allowsRecursion = false;
  const warnings = [];
  const host = await startHost({
    agent,
    settings,
    dataDir: folderWith(),
    env: {},
    warn: (text) => warnings.push(text),
  });
  onTestFinished(() => host.close().then(model.close));
  const client = clientOf(host.door.url, host.door.token);
  await client.post("s", { id: "one", text: "Go." });
  return { model, client, warnings };
}

test("with our settings, a turn goes past Lambda's 16 hops", async () => {
  const { client, warnings } = await longTurn(true);
  expect((await client.answered("s", "one")).at(-1).text).toBe("Done.");
  expect(warnings).toEqual([]);
});

test("a function that does not allow recursion is refused its 17th invocation in a chain", async () => {
  const { model, warnings } = await longTurn(false);
  expect(await until(() => warnings[0])).toMatch(/RecursiveInvocationException.*invocation 17 of step/);
  expect(model.requests).toHaveLength(16);
});

test("a FIFO queue hands out one message of a group at a time, and drops a duplicate for five minutes", () => {
  const queue = Object.assign(new MemoryQueue(true), { redrive: { to: new MemoryQueue(true), maxReceiveCount: 2 } });
  const send = (id, groupId, atMs, deduplicationId = id) => queue.send(id, id, { groupId, deduplicationId }, atMs);
  for (const id of ["a1", "a2", "b1"]) send(id, id[0], 0);
  const [first, second] = [queue.receive(0), queue.receive(0)];
  expect([first.body, second.body, queue.receive(0)]).toEqual(["a1", "b1", undefined]);

  queue.delete(second.receipt);
  send("dropped", "b", 1000, "b1");
  expect(queue.receive(30_000)).toMatchObject({ body: "a1", receiveCount: 2 });
  queue.delete(first.receipt);
  expect(queue.receive(60_000).body).toBe("a2");
  expect([...queue.redrive.to.messages.keys()]).toEqual(["a1"]);
  send("kept", "b", 300_000, "b1");
  expect([...queue.messages.keys()]).toEqual(["a2", "kept"]);
});
