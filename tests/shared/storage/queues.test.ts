import { beforeAll, expect, test } from "vitest";
import { MemoryQueue } from "../../../infra/memory/queue.ts";
import { onEachImplementation } from "./implementations.ts";

// Each case states what AWS documents. Where an implementation departs from that, the case says how, and holds it to it.

const POLLS_MAX = 600;
const MIB = 1024 * 1024;

const inGroup = (groupId, deduplicationId = crypto.randomUUID()) => ({ groupId, deduplicationId });

const outcomeOf = (request) =>
  request.then(
    () => "accepted",
    (error) => error.type ?? error.name,
  );

async function next(queue) {
  for (let polls = 0; polls < POLLS_MAX; polls++) {
    const message = await queue.receive();
    if (message !== undefined) return message;
    await queue.wait(100);
  }
  throw new Error("No message came.");
}

async function drain(queue) {
  const bodies = [];
  for (let message = await queue.receive(); message !== undefined; message = await queue.receive()) {
    bodies.push(message.body);
    await queue.delete(message.receipt);
  }
  return bodies;
}

onEachImplementation((name, start) => {
  const isMoto = name === "moto";
  const started = {};
  const newQueue = (kind, changes) => started.newQueue(kind, changes);
  beforeAll(async () => {
    Object.assign(started, await start());
  });

  test("a group's messages come in order, one at a time, and hold up no other group", async () => {
    const queue = await newQueue("inbox");
    for (const body of ["a1", "a2", "b1", "a3", "b2"]) await queue.send(body, inGroup(body[0]));
    const [a, b] = [await next(queue), await next(queue)];
    expect([a, b]).toMatchObject([
      { body: "a1", groupId: "a", receiveCount: 1 },
      { body: "b1", groupId: "b", receiveCount: 1 },
    ]);
    expect(await queue.receive()).toBeUndefined();
    await queue.delete(a.receipt);
    expect(await drain(queue)).toEqual(["a2", "a3"]);
    await queue.delete(b.receipt);
    expect(await drain(queue)).toEqual(["b2"]);
  });

  test("a message that comes back is still first in its group", async () => {
    const queue = await newQueue("inbox");
    for (const body of ["one", "two"]) await queue.send(body, inGroup("g"));
    await queue.hide((await next(queue)).receipt, 1);
    expect(await next(queue)).toMatchObject({ body: "one", receiveCount: 2 });
  });

  test("a repeated deduplication id is dropped in silence, whatever its body, and a repeated body is not", async () => {
    const queue = await newQueue("inbox");
    await queue.send("one", inGroup("g", "first"));
    await queue.send("two", inGroup("g", "first"));
    await queue.send("one", inGroup("g", "second"));
    expect(await drain(queue)).toEqual(["one", "one"]);
  });

  test("each group has deduplication ids of its own", async () => {
    const queue = await newQueue("inbox");
    for (const group of ["g", "h"]) await queue.send(group, inGroup(group, "same"));
    // moto has no high-throughput mode. Our ids hold the session, so they differ between groups anyway.
    expect(await drain(queue)).toEqual(isMoto ? ["g"] : ["g", "h"]);
  });

  test("a deduplication id outlasts its message", async () => {
    const queue = await newQueue("inbox");
    await queue.send("one", inGroup("g", "same"));
    await drain(queue);
    await queue.send("one", inGroup("g", "same"));
    // moto compares only with what is still queued. A step drops the copy by its id, as it must after five minutes anyway.
    expect(await drain(queue)).toEqual(isMoto ? ["one"] : []);
  });

  test("the work queue keeps copies, and a message in flight holds up no other", async () => {
    const queue = await newQueue("work");
    for (const body of ["same", "same", "other"]) await queue.send(body, {});
    const held = [await next(queue), await next(queue), await next(queue)];
    expect(held.map(({ body }) => body).sort()).toEqual(["other", "same", "same"]);
  });

  test("a delayed message does not come early, or hold up another", async () => {
    const queue = await newQueue("work");
    const startMs = queue.now();
    await queue.send("latest", { delaySeconds: 900 });
    await queue.send("soon", { delaySeconds: 1 });
    expect((await next(queue)).body).toBe("soon");
    expect(queue.now()).toBeGreaterThanOrEqual(startMs + 1000);
    expect(await queue.receive()).toBeUndefined();
  });

  test("a message that is not deleted comes back after the visibility timeout, and counts its receipts", async () => {
    const queue = await newQueue("work", { visibilitySeconds: 1 });
    await queue.send("one", {});
    const startMs = queue.now();
    await next(queue);
    expect(await next(queue)).toMatchObject({ body: "one", receiveCount: 2 });
    expect(queue.now()).toBeGreaterThanOrEqual(startMs + 1000);
  });

  test("the last change of visibility is the one that counts", async () => {
    const queue = await newQueue("work");
    await queue.send("one", {});
    const { receipt } = await next(queue);
    await queue.hide(receipt, 60);
    expect(await queue.receive()).toBeUndefined();
    await queue.hide(receipt, 0);
    expect((await next(queue)).receiveCount).toBe(2);
    await expect(queue.hide(receipt, 43_201)).rejects.toThrow();
  });

  test("a FIFO receipt whose time has run out can neither hide nor delete", async () => {
    const queue = await newQueue("inbox");
    await queue.send("one", inGroup("g"));
    const { receipt } = await next(queue);
    await queue.hide(receipt, 0);
    const outcomes = [await outcomeOf(queue.hide(receipt, 5)), await outcomeOf(queue.delete(receipt))];
    expect(outcomes).toEqual(isMoto ? ["accepted", "accepted"] : ["MessageNotInflight", "InvalidParameterValue"]);
  });

  test("a message cannot be hidden beyond 12 hours from its receipt, nor by a receipt that was made up", async () => {
    const queue = await newQueue("work");
    await queue.send("one", {});
    const { receipt } = await next(queue);
    await queue.wait(1100);
    expect(await outcomeOf(queue.hide(receipt, 43_200))).toBe("InvalidParameterValue");
    expect(await outcomeOf(queue.hide(receipt, 43_000))).toBe("accepted");
    expect(await outcomeOf(queue.delete("made up"))).toBe("ReceiptHandleIsInvalid");
  });

  test("a delete with an old receipt reports success", async () => {
    const queue = await newQueue("work");
    await queue.send("one", {});
    const stale = await next(queue);
    await queue.hide(stale.receipt, 0);
    await queue.hide((await next(queue)).receipt, 0);
    await queue.delete(stale.receipt);
    // SQS may or may not delete it. moto does and we do not, so between them both are run.
    expect(await drain(queue)).toEqual(isMoto ? [] : ["one"]);
  });

  test.each(["inbox", "work"])(
    "past its receipts, a message of %s is a dead letter, and the next goes on",
    async (kind) => {
      const queue = await newQueue(kind, { maxReceiveCount: 2 });
      const send = (body) => queue.send(body, kind === "inbox" ? inGroup("g") : {});
      await send("poison");
      for (const receiveCount of [1, 2]) {
        const message = await next(queue);
        expect(message).toMatchObject({ body: "poison", receiveCount });
        await queue.hide(message.receipt, 0);
        await queue.wait(10);
      }
      await send("good");
      expect((await next(queue)).body).toBe("good");
      const letters = await queue.dead.receive();
      expect(letters).toMatchObject([{ body: "poison", groupId: kind === "inbox" ? "g" : undefined }]);
      await letters[0].remove();
      expect(await queue.dead.receive()).toEqual([]);
    },
  );

  test("a sweep gets a group's dead letters together and in order, and not again while it holds them", async () => {
    const queue = await newQueue("inbox", { maxReceiveCount: 1 });
    for (const body of ["one", "two", "three", "good"]) await queue.send(body, inGroup("g"));
    for (let message = await next(queue); message.body !== "good"; message = await next(queue))
      await queue.hide(message.receipt, 0);
    expect((await queue.dead.receive()).map(({ body }) => body)).toEqual(["one", "two", "three"]);
    expect(await queue.dead.receive()).toEqual([]);
  });

  test.each([
    ["every allowed sort of character", "\t\n\r \"'<&>\\ é 中 \ud7ff\ue000\ufffd 😀"],
    ["1 MiB", "é".repeat(MIB / 2)],
  ])("a body of %s comes back as it went in", async (_case, body) => {
    const queue = await newQueue("inbox");
    await queue.send(body, inGroup("~".repeat(128), "!".repeat(128)));
    expect((await next(queue)).body === body).toBe(true);
  });

  // The last column marks what moto lets through and SQS does not. Only our stand-ins would catch us sending it.
  test.each([
    ["an empty body", "work", "", {}, true],
    ["a body over 1 MiB", "work", "a".repeat(MIB + 1), {}, false],
    ["a body over 1 MiB in bytes alone", "work", "é".repeat(MIB / 2 + 1), {}, true],
    ["U+FFFF", "work", "\uffff", {}, true],
    ["a control character", "work", "\u0001", {}, true],
    ["a delay over 900 s", "work", "a", { delaySeconds: 901 }, false],
    ["a delay on a FIFO queue", "inbox", "a", { ...inGroup("g"), delaySeconds: 1 }, false],
    ["no group", "inbox", "a", { deduplicationId: "d" }, false],
    ["no deduplication id", "inbox", "a", { groupId: "g" }, false],
    ["a deduplication id on a standard queue", "work", "a", inGroup("g"), true],
    ["a space in a standard queue's group", "work", "a", { groupId: "with space" }, true],
    ["an empty group on a standard queue", "work", "a", { groupId: "" }, true],
    ["a space in a group", "inbox", "a", inGroup("with space"), true],
    ["a group of 129 characters", "inbox", "a", inGroup("g".repeat(129)), true],
    ["a deduplication id of 129 characters", "inbox", "a", inGroup("g", "d".repeat(129)), true],
  ])("%s is refused", async (_case, kind, body, options, passesMoto) => {
    const queue = await newQueue(kind);
    const outcome = await outcomeOf(queue.send(body, options));
    expect(outcome).toMatch(isMoto && passesMoto ? "accepted" : /^(Invalid|Missing)/);
  });
});

test("a deduplication id is forgotten after five minutes", () => {
  const queue = new MemoryQueue(true);
  for (const atMs of [0, 299_999, 300_000]) queue.send(String(atMs), "one", inGroup("g", "same"), atMs);
  expect([...queue.messages.keys()]).toEqual(["0", "300000"]);
});
