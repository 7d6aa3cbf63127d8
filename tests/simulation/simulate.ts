import { scheduleInput } from "../../shared/storage/queue/timers.ts";
import { cast } from "./agent.ts";
import { AGENT_CHECKERS } from "./check-agent.ts";
import { LIVENESS } from "./check-liveness.ts";
import { SAFETY } from "./check-safety.ts";
import { WAIT_CHECKERS } from "./check-waits.ts";
import { CONTROL_CHECKERS } from "./control.ts";
import { FILE_CHECKERS, randomFiles } from "./files.ts";
import { GUARD_CHECKERS } from "./guards.ts";
import { hasOpenApproval, isChild } from "./history.ts";
import { ambush, attend, finishBuild, raiseAlarms, takeOver } from "./outsiders.ts";
import { beatFor, deployAt, forgetAt, lastWords, newFacts, pauseFor, post, stopAt } from "./people.ts";
import { Random } from "./random.ts";
import { randomOutlasting, randomScenario } from "./scenario.ts";
import { SCRIPT_CHECKERS } from "./scripts.ts";
import { randomStreams, STREAM_CHECKERS } from "./streams.ts";
import { World } from "./world.ts";

const FAULTY_MS = 10 * 60_000;
/** Such a seed takes several times as long as another. */
const OUTLASTING_EVERY = Number(process.env.OUTLASTING_EVERY ?? 4);
const STREAMING_EVERY = Number(process.env.STREAMING_EVERY ?? 11);
const FILES_EVERY = Number(process.env.FILES_EVERY ?? 5);
const GUARDS_EVERY = Number(process.env.GUARDS_EVERY ?? 7);
/** So high a limit spreads the day's count and the pause switch over their shards. */
const SPREAD_EVERY = 3;
const TRACE_LINES = 150;
/** A run has hundreds of awaits, and only a few of these. */
const LIKELIER = { fire: 6, model: 1.5, upload: 6 };

/** One run with random messages and random faults, which stop after a while. */
export function simulate(seed) {
  const random = new Random(seed + 0.5e9);
  const scenario = randomScenario(random);
  if (seed % OUTLASTING_EVERY === 0) Object.assign(scenario, randomOutlasting(random, scenario));
  if (seed % STREAMING_EVERY === 0) Object.assign(scenario, randomStreams(random, scenario));
  if (seed % FILES_EVERY === 0) Object.assign(scenario, { hasFiles: true }, randomFiles(random, scenario));
  if (seed % GUARDS_EVERY === 0) Object.assign(scenario, { hasGuards: true, spans: [] });
  if (seed % SPREAD_EVERY === 0) scenario.tokensPerDay ??= 1e12;
  return run(`seed ${seed}`, seed, scenario, (world, action, choices) => {
    const isFaulty = world.clock.now() < world.faultsFromMs + FAULTY_MS;
    return isFaulty && random.chance(scenario.faultRate * (LIKELIER[action] ?? 1)) ? random.pick(choices) : undefined;
  });
}

/** One run of a fixed conversation, with one fault at the `index`th place that can have it, and `times` in a row. */
export function simulateOneFault(scenario, fault, index, times = 1) {
  let places = 0;
  return run(
    `"${fault}" at place ${index}`,
    1,
    { ...scenario, readParallel: 2, answersApprovals: true },
    (_world, _action, choices) =>
      choices.includes(fault) && ++places > index && places <= index + times ? fault : undefined,
  );
}

/** It throws if a guarantee is broken. The error has the `problems`, each of which begins with its checker's name. */
async function run(name, seed, scenario, faultAt) {
  const facts = { ...newFacts(), ...scenario };
  const world = new World(seed, { cast: (self, process) => cast(self, facts, process), faultAt, skewMs: facts.skewMs });
  const problems = [
    ...((await play(world, facts)) ? [] : ["the system comes to rest: it never did"]),
    ...check(world, facts),
  ];
  if (problems.length === 0) return noteStates(world, facts);
  const lines = Number(process.env.TRACE_LINES ?? TRACE_LINES);
  const logs = world.history.lives().map(describe);
  const parts = [
    `The simulation failed with ${name}:`,
    problems.join("\n"),
    ...logs,
    world.trace.slice(-lines).join("\n"),
  ];
  throw Object.assign(new Error(parts.join("\n\n")), { problems });
}

/** False if it never comes to rest. */
async function play(world, facts) {
  world.faultsFromMs = world.startMs;
  world.laptopFromMs = world.startMs + (facts.offlineMs ?? 0);
  const { queue, atMs } = facts.starves || {};
  if (queue) world.starved = { queue, fromMs: world.startMs + atMs, untilMs: world.startMs + 4 * 3_600_000 };
  facts.onBuild = (build) => void finishBuild(world, facts, build);
  if (facts.outlasts) attend(world, facts);
  if (facts.ambush) ambush(world, facts, facts.ambush);
  for (const message of facts.posts) void post(world, facts, message);
  for (const [plan, act] of Object.entries({
    pause: pauseFor,
    beats: beatFor,
    deploy: deployAt,
    stop: stopAt,
    forget: forgetAt,
    alarms: raiseAlarms,
    takeover: takeOver,
  }))
    if (facts[plan]) void act(world, facts, facts[plan]);
  if (!(await comeToRest(world, facts))) return false;
  // One more beat, which no fault or backoff holds, makes up for any that was dropped.
  for (let faults = -1; facts.beats && faults < world.faults; ) {
    faults = world.faults;
    void beatFor(world, facts, [3 * 3_600_000]);
    if (!(await comeToRest(world, facts))) return false;
  }
  if (!facts.retains) return true;
  await world.clock.tick(world.clock.now() + 3 * 86_400_000);
  world.faultsFromMs = world.clock.now();
  void world.fire(scheduleInput({ kind: "sweep" }));
  void post(world, facts, facts.retains);
  return comeToRest(world, facts);
}

async function comeToRest(world, facts) {
  let isAtRest = await world.run();
  facts.lull ??= world.history.lives().map((life) => ({ ...life, events: [...life.events] }));
  facts.lullAtMs ??= world.clock.now();
  for (let round = 0; isAtRest && round < 50; round++) {
    const open = world.history.lives().filter(hasOpenApproval);
    if (open.length === 0) return facts.outlasts ? world.run(true) : true;
    const isAnswered = facts.answersApprovals && round % 8 < 7;
    for (const { session } of isAnswered ? open : [])
      for (const message of lastWords(session, world.clock.now())) void post(world, facts, message);
    isAtRest = await world.run(!isAnswered);
  }
  return isAtRest;
}

function* check(world, facts) {
  const lives = world.history.lives();
  for (const [rule, checker] of Object.entries({
    ...AGENT_CHECKERS,
    ...CONTROL_CHECKERS,
    ...(facts.outlasts && WAIT_CHECKERS),
    ...(facts.hasFiles && { ...FILE_CHECKERS, ...SCRIPT_CHECKERS }),
    ...(facts.hasGuards && GUARD_CHECKERS),
    ...(facts.streams && STREAM_CHECKERS),
  }))
    for (const problem of checker(world, facts, lives)) yield `${rule}: ${problem}`;
  for (const life of lives) {
    // A session that is forgotten owes nobody anything. One that outlived its retention must have owed nothing.
    for (const [rule, checker] of Object.entries(life.deletion?.isForgotten ? SAFETY : ALL))
      for (const problem of checker(life, facts, lives, world)) yield `${rule}: ${life.session}: ${problem}`;
  }
}

const ALL = { ...SAFETY, ...LIVENESS };

function noteStates(world, facts) {
  for (const { session, events, deletion, epoch } of world.history.lives()) {
    for (const event of events) {
      world.reach(event.kind);
      if (event.kind === "settled") world.reach(`result ${event.result.status}`);
      if (event.reply?.error) world.reach(event.reply.error);
      if (event.kind === "answered" && event.calls.length > 1) world.reach("parallel calls");
      if (event.kind === "hooked") world.reach(`${event.hook} ${event.verdict}`);
      if (event.message?.hooked) world.reach(`onMessage ${event.message.hooked}`);
      if (event.calls?.some(({ id, tool }) => tool === "rare" && facts.starts.includes(id)))
        world.reach("found tool ran");
      if (event.kind === "stopping") world.reach(`stopped by ${event.cause}`);
      if (event.message?.run?.isOnce) world.reach("reminder came");
      if (event.message?.run?.schedule === "heartbeat/watch") world.reach("heartbeat came");
      if (event.message?.errand) world.reach(`errand ${event.message.errand.kind}`);
      if (event.parked) world.reach(`${isChild({ session }) ? "child " : ""}waits for ${event.parked.on}`);
      if (event.streak >= 3) world.reach("storm");
      if (event.calls?.some(({ id, tool }) => tool === "refund" && facts.starts.includes(id)))
        world.reach("approved elsewhere");
    }
    if (deletion) world.reach(deletion.isForgotten ? "forgotten" : "expired");
    if (epoch > 1) world.reach("born again");
  }
  if (facts.skewMs > 0) world.reach("clock skew");
  if (facts.provider) world.reach(`provider: ${facts.provider}`);
  return world;
}

function describe({ session, epoch, records, deletion }) {
  const wordFor = (event) => {
    const about =
      (event.message ?? event.post)?.errand?.kind ??
      event.parked?.on ??
      event.cause ??
      event.message?.id ??
      event.reply?.error ??
      event.result?.status ??
      event.calls?.map(({ tool }) => tool).join();
    return about ? `${event.kind}(${about})` : event.kind;
  };
  const lines = records.map(({ events }, index) => `  ${index + 1} ${events.map(wordFor).join(" ")}`);
  return [`The log of ${session}, epoch ${epoch}${deletion ? ", deleted" : ""}:`, ...lines].join("\n");
}
