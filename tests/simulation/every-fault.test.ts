import { describe, expect, test } from "vitest";
import { runSeeds, simulateOneFault } from "./bundled.ts";
import { FAULTS, QUEUE_FAULTS, SCHEDULE_FAULTS } from "./faults.ts";

const SEEDS = Number(process.env.SEEDS ?? 300);
/** Each fault begins at another place, so that together they leave none out. */
const STRIDE = Number(process.env.STRIDE ?? 3);

test(`${SEEDS} seeds of random messages and faults break no guarantee`, { timeout: 600_000 }, async () => {
  const { reached, failure } = await runSeeds(1, SEEDS);
  if (failure) throw new Error(failure.text);
  expect([...FAULTS, ...QUEUE_FAULTS].filter((fault) => !reached[fault])).toEqual([]);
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
  "a session that is forgotten while a call runs": {
    plan: ["effect"],
    posts: [say, { ...say, id: "m1", atMs: 3000 }],
    forget: { atMs: 2200, session: "chat:a" },
  },
  "a stop while calls run": { plan: ["effect", "hang"], posts: [say, { ...say, id: "m1", text: "/stop", atMs: 2500 }] },
};

describe.each(Object.entries(CONVERSATIONS))("%s", (_name, conversation) => {
  test.each([...FAULTS, ...QUEUE_FAULTS])('survives "%s" at one place after another', async (fault) => {
    let places = [...FAULTS, ...QUEUE_FAULTS].indexOf(fault) % STRIDE;
    while ((await simulateOneFault(conversation, fault, places)).reached.has(fault)) places += STRIDE;
    expect(places).toBeGreaterThan(FAULTS.includes(fault) ? 30 : 3);
  });
});

const OUTLASTING = {
  plan: ["helper", "refund", "handoff"],
  childsPlan: ["waits"],
  outlasts: { desk: "chat:desk", isPatient: true },
  posts: [say],
};

test("a sub-agent, its wait, an approval elsewhere and a handoff survive a crash at one place after another", async () => {
  let places = 0;
  while ((await simulateOneFault(OUTLASTING, "crash after", places)).reached.has("crash after")) places += STRIDE;
  expect(places).toBeGreaterThan(100);
});

test.each(SCHEDULE_FAULTS)('a reminder and a heartbeat survive "%s" at every firing in turn', async (fault) => {
  let places = 0;
  while ((await simulateOneFault(SCHEDULED, fault, places)).reached.has(fault)) places += 1;
  expect(places).toBeGreaterThan(1);
});
