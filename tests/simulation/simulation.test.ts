import { describe, expect, test } from "vitest";
import { MODEL_FAULTS } from "./model.ts";
import { simulate, simulateOneFault } from "./simulate.ts";
import { FAULTS, QUEUE_FAULTS, SCHEDULE_FAULTS } from "./world.ts";

const SEEDS = Number(process.env.SEEDS);
const FIRST_SEED = Number(process.env.SEED ?? 1);

const STATES = [
  ...["typing", "preview cleared", "bad markup", "opened"],
  ...["withdrawn", "runs-recorded", ...SCHEDULE_FAULTS],
  ...["resumed", "approved", "result refused", "job-reported", "posts-sent", "prepared", "E_TOOL_LIMIT"],
  ...["stale worker", "rate limit", "blocked", "attempted", "model-failed", "noted", "stopping", "cleared", "sent"],
  ...["result ok", "result error", "result timeout", "result cancelled", "result unknown", "E_STEP_LIMIT"],
  ...["compacted", "compaction-failed", "checkpoint read", "set-aside", "held", "E_TOKEN_LIMIT"],
  ...["fell-back", "calibrated", "stripped", "withheld", "E_MODEL_KEY", ...MODEL_FAULTS],
];

test(`${SEEDS} seeds of random messages and faults break no guarantee`, async () => {
  const reached = new Map();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    for (const [what, times] of (await simulate(seed)).reached) reached.set(what, (reached.get(what) ?? 0) + times);
  }
  if (SEEDS > 200) console.table(Object.fromEntries([...reached].sort()));
  if (SEEDS >= 200) expect([...FAULTS, ...QUEUE_FAULTS, ...STATES].filter((what) => !reached.has(what))).toEqual([]);
});

test("a seed gives the same run every time", async () => {
  const [first, second] = [await simulate(7), await simulate(7)];
  expect(first.trace.length).toBeGreaterThan(20);
  expect(second.trace).toEqual(first.trace);
});

const say = { session: "chat:a", id: "m0", text: "say-0", atMs: 0 };
const SCHEDULED = { plan: ["remind", "remote"], offlineMs: 61_000, posts: [say], beats: [5000] };
const CONVERSATIONS = {
  "an approval, a cursor, a background call and a message to another session": {
    plan: ["guarded", "resumes", "later", "relay"],
    posts: [say],
  },
  "a side effect, a reading and a reply in parts": { plan: ["effect", "chunks"], posts: [say] },
  "a pause and a compaction": {
    plan: [],
    pause: { atMs: 0, durationMs: 2000 },
    posts: [480, 480].map((lines, index) => ({
      ...say,
      id: `m${index}`,
      text: `say-${index}${"\nline of text".repeat(lines)}`,
      atMs: 500 + index * 20_000,
    })),
  },
  "a reminder, a heartbeat and a worker that comes late": SCHEDULED,
  "a stop while calls run": { plan: ["effect", "hang"], posts: [say, { ...say, id: "m1", text: "/stop", atMs: 2500 }] },
};

// Random runs reach these too seldom to be relied on.
test("a message that is throttled until it is a dead letter breaks no guarantee", async () => {
  const { reached } = await simulateOneFault({ plan: ["effect"], posts: [say] }, "throttled", 0, 20);
  expect([...reached.keys()]).toContain("swept");
});

test("a stop, whenever it meets a background call, breaks no guarantee", async () => {
  const reached = [];
  for (const atMs of [500, 1000, 2000, 3000, 5000, 10_000]) {
    const posts = [say, { ...say, id: "m1", text: "/stop", atMs }];
    reached.push(...(await simulateOneFault({ plan: ["later"], posts }, "no fault", 0)).reached.keys());
  }
  expect(reached).toContain("jobs-stopped");
});

describe.each(Object.entries(CONVERSATIONS))("%s", (_name, conversation) => {
  test.each([...FAULTS, ...QUEUE_FAULTS])('survives "%s" at every place in turn', async (fault) => {
    let places = 0;
    while ((await simulateOneFault(conversation, fault, places)).reached.has(fault)) places += 1;
    expect(places).toBeGreaterThan(FAULTS.includes(fault) ? 30 : 5);
  });
});

test.each(SCHEDULE_FAULTS)('a reminder and a heartbeat survive "%s" at every firing in turn', async (fault) => {
  let places = 0;
  while ((await simulateOneFault(SCHEDULED, fault, places)).reached.has(fault)) places += 1;
  expect(places).toBeGreaterThan(1);
});
