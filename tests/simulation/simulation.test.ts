import { expect, test } from "vitest";
import { runSeeds, simulate, simulateOneFault } from "./bundled.ts";

test("30 seeds of random messages and faults break no guarantee", async () => {
  expect((await runSeeds(301, 30)).failure?.text).toBeUndefined();
});

test("a seed gives the same run every time", async () => {
  const [first, second] = [await simulate(20), await simulate(20)];
  expect(first.trace.length).toBeGreaterThan(20);
  expect(second.trace).toEqual(first.trace);
});

const say = { session: "chat:a", id: "m0", text: "say-0", atMs: 0 };

// Random runs reach these too seldom to be relied on.
test("a message that is throttled until it is a dead letter breaks no guarantee", async () => {
  const { reached } = await simulateOneFault({ plan: ["effect"], posts: [say] }, "throttled", 0, 20);
  expect([...reached.keys()]).toContain("swept");
});

test("a script that becomes a job, and then asks for approval and gives a file, breaks no guarantee", async () => {
  const scenario = {
    hasFiles: true,
    takesUploads: true,
    outlasts: { desk: "chat:desk", isPatient: true },
    plan: ["script"],
    scriptsPlan: [["effect", "refund"], ["guarded"], ["gives"]],
    posts: [say, { ...say, id: "m1", text: "meanwhile", user: "bo", atMs: 2500 }],
  };
  const { reached } = await simulateOneFault(scenario, "upload refused", 0);
  expect([...reached.keys()]).toEqual(expect.arrayContaining(["script as a job", "file as a link"]));
});

test("a stop, whenever it meets a background call, breaks no guarantee", async () => {
  const reached = [];
  for (const atMs of [500, 1000, 1500, 2000, 2500, 3000, 4000, 5000, 10_000]) {
    const posts = [say, { ...say, id: "m1", text: "/stop", atMs }];
    reached.push(...(await simulateOneFault({ plan: ["later"], posts }, "no fault", 0)).reached.keys());
  }
  expect(reached).toContain("jobs-stopped");
});
