import { AGENT_CHECKERS, CHECKERS, eventsBySession, hasOpenApproval } from "./checkers.ts";
import { Random } from "./random.ts";
import { beatFor, cast, lastWords, newFacts, pauseFor, post, randomPosts, spentIn } from "./scenario.ts";
import { World } from "./world.ts";

const FAULTY_MS = 10 * 60_000;

/** One run with random messages and random faults, which stop after a while. */
export function simulate(seed) {
  const random = new Random(seed + 0.5e9);
  const rate = random.pick([0, 0.01, 0.04, 0.12]);
  const posts = randomPosts(random);
  return run(
    `seed ${seed}`,
    seed,
    {
      readParallel: random.pick([1, 3]),
      prepares: random.chance(0.3),
      beats: random.chance(0.25) && Array.from({ length: 1 + random.below(4) }, () => random.pick([1, 3000, 60_000])),
      answersApprovals: random.chance(0.8),
      offlineMs: random.pick([0, 0, 61_000, 300_000]),
      hasSpares: random.chance(0.3),
      tokensPerDay: random.pick([4000, 20_000, 1e9, 1e9, 1e9]),
      pause: random.chance(0.25) && { atMs: random.below(10_000), durationMs: random.pick([500, 20_000, 400_000]) },
    },
    posts,
    (world, action, choices) => {
      // A run has hundreds of awaits and only a few firings.
      const chance = action === "fire" ? rate * 6 : rate;
      return world.clock.now() < world.startMs + FAULTY_MS && random.chance(chance) ? random.pick(choices) : undefined;
    },
  );
}

/** One run of a fixed conversation, with one fault at the `index`th place that can have it, and `times` in a row. */
export function simulateOneFault({ posts, ...options }, fault, index, times = 1) {
  let places = 0;
  return run(
    `"${fault}" at place ${index}`,
    1,
    { ...options, readParallel: 2, answersApprovals: true },
    posts,
    (_world, _action, choices) =>
      choices.includes(fault) && ++places > index && places <= index + times ? fault : undefined,
  );
}

async function run(name, seed, options, posts, faultAt) {
  const facts = { ...newFacts(), ...options };
  const world = new World(seed, (self, process) => cast(self, facts, process), faultAt);
  world.laptopFromMs = world.startMs + (facts.offlineMs ?? 0);
  for (const message of posts) void post(world, facts, message);
  if (facts.pause) void pauseFor(world, facts, facts.pause);
  if (facts.beats) void beatFor(world, facts, facts.beats);
  const comeToRest = async () => {
    let isAtRest = await world.run();
    for (let round = 0; isAtRest && round < 50; round++) {
      const open = [...eventsBySession(world.cloud)].filter(([, events]) => hasOpenApproval(events));
      if (open.length === 0) break;
      const answers =
        facts.answersApprovals && round % 8 < 7
          ? open.flatMap(([session]) => lastWords(session, world.clock.now()))
          : [];
      for (const message of answers) void post(world, facts, message);
      isAtRest = await world.run(answers.length === 0);
    }
    return isAtRest;
  };
  let isAtRest = await comeToRest();
  if (isAtRest && facts.beats) {
    // One more beat, when no fault or backoff can hold it, makes up for any that was dropped.
    void beatFor(world, facts, [3 * 3_600_000]);
    isAtRest = await comeToRest();
  }
  const problems = [...(isAtRest ? [] : ["the system never came to rest"]), ...facts.problems];

  const sessions = eventsBySession(world.cloud);
  let spent = 0;
  for (let atMs = world.startMs; atMs <= world.clock.now(); atMs += 86_400_000)
    spent += await spentIn(world.cloud, atMs);
  Object.assign(facts, { warnings: world.warnings, spent });
  for (const [rule, check] of Object.entries(AGENT_CHECKERS)) {
    for (const problem of check(world.cloud, facts, sessions)) problems.push(`${rule}: ${problem}`);
  }
  for (const session of new Set([...sessions.keys(), ...posts.map((message) => message.session)])) {
    const events = sessions.get(session) ?? [];
    for (const [rule, check] of Object.entries(CHECKERS)) {
      for (const problem of check(session, events, facts, sessions)) problems.push(`${rule}: ${session}: ${problem}`);
    }
    for (const event of events) {
      world.reach(event.kind === "settled" ? `result ${event.result.status}` : (event.reply?.error ?? event.kind));
    }
  }
  const surprises = world.warnings.filter(
    (text) => text.includes("stays queued") && !/injected|wrote to this session first/.test(text),
  );
  problems.push(...surprises);
  if (problems.length > 0) {
    throw new Error(
      `The simulation failed with ${name}:\n${problems.join("\n")}\n\n${world.trace.slice(-120).join("\n")}`,
    );
  }
  return world;
}
