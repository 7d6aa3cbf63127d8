import { portsFor } from "../../shared/agent/manifest.ts";
import { forget, planForPerson, planForSession } from "../../shared/runtime/operate/forget.ts";
import { pause, resume } from "../../shared/storage/pause.ts";
import { scheduleInput } from "../../shared/storage/queue/timers.ts";
import { requestStop, sendAndInterrupt } from "../../shared/storage/stop.ts";
import { AGENT } from "./agent.ts";
import { CARD } from "./control.ts";
import { enclosuresOf } from "./files.ts";
import { isChild } from "./history.ts";
import { watch } from "./streams.ts";

// Those who act on the agent from outside. Each repeats what they do until it has succeeded.

/** What happened outside the system. The checkers hold the log against it. */
export function newFacts() {
  const lists = { acknowledged: [], starts: [], finishes: [], parts: [], requests: [], prompts: [], badRequests: [] };
  const waits = { raised: [], endings: [], operated: [], written: 0 };
  return {
    ...waits,
    level: "level-0",
    refused: new Set(),
    versions: new Map(),
    inputs: new Map(),
    previews: [],
    unstored: [],
    transcriptions: [],
    runs: [],
    outages: new Map(),
    ...lists,
  };
}

export async function insist(world, name, work, limitMs) {
  while (!(await world.attempt(name, work, limitMs))) await world.clock.sleep(500);
}

/** A platform that posts a message until it is acknowledged, and some time later may post it again. */
export async function post(world, facts, given) {
  const text = facts.hasHooks && given.text.startsWith("say-") ? `${given.text}\n${CARD}` : given.text;
  const { session, id, user = "ana", hasFile, hasImage, atMs, againAfterMs, editAfterMs, edit } = given;
  const [channel, conversation] = session.split(":");
  const attachments = hasFile ? [{ name: "attached", ref: hasImage ? "image" : id }] : [];
  if (given.hasVoice) attachments.push({ name: "voice", ref: "voice", isVoice: true });
  const incoming = {
    kind: "message",
    id,
    conversation,
    sender: { id: user },
    text,
    target: conversation,
    attachments,
    edit,
  };
  const input = {
    id,
    kind: "message",
    sender: { id: `chat:${user}` },
    replyTo: null,
    parts: [{ kind: "text", text }],
    hops: 0,
    isWatched: given.isWatched,
    replaces: given.replaces,
  };
  const fact = { session, id, edit };
  const enclosed = {};
  const send = ({ ports: own, agent }) => {
    const ports = portsFor(agent, own);
    const nowMs = ports.clock.now();
    [fact.firstAtMs, fact.lastAtMs] = [fact.firstAtMs ?? world.clock.now(), world.clock.now()];
    return channel === "http"
      ? sendAndInterrupt(ports, AGENT, { kind: "input", session, input: { ...input, atMs: nowMs }, ...enclosed })
      : sendAndInterrupt(ports, AGENT, { kind: "incoming", session, channel, incoming, atMs: nowMs });
  };
  for (const waitMs of againAfterMs === undefined ? [atMs] : [atMs, againAfterMs]) {
    await world.clock.sleep(waitMs);
    if (channel === "http") enclosed.enclosures ??= await enclosuresOf(world, { agent: AGENT, session }, given);
    await insist(world, "webhook", send, 30_000);
    if (user === "eve" || facts.acknowledged.includes(fact)) continue;
    facts.acknowledged.push(fact);
    if (given.isWatched) void watch(world, facts, id);
    const edited = { session, user, id: `edit:${id}`, text: `say-10${id.slice(1)}`, edit: { of: id }, againAfterMs };
    if (channel === "chat" && editAfterMs !== undefined) void post(world, facts, { ...edited, atMs: editAfterMs });
  }
}

const command = (world, work) => insist(world, "operator", work, 3_600_000);

export async function pauseFor(world, facts, { atMs, durationMs }) {
  await world.clock.sleep(atMs);
  await command(world, ({ ports }) => pause(ports, AGENT));
  facts.paused = { fromMs: world.clock.now(), untilMs: world.clock.now() + durationMs };
  await world.clock.sleep(durationMs);
  await command(world, ({ ports }) => resume(ports, AGENT));
}

export async function stopAt(world, _facts, { atMs, session }) {
  await world.clock.sleep(atMs);
  await command(world, ({ ports }) => requestStop(ports, AGENT, session));
}

export async function forgetAt(world, facts, { atMs, person, ...whom }) {
  await world.clock.sleep(atMs);
  const { session = "http:nobody" } = (whom.isChild ? world.history.lives().findLast(isChild) : whom) ?? {};
  const fromMs = world.clock.now();
  await command(world, async ({ ports, agent }) => {
    const plan = await (person ? planForPerson(ports, agent, person) : planForSession(ports, agent, session));
    if (plan !== undefined) await forget(ports, AGENT, plan);
  });
  facts.forgetting = { fromMs, untilMs: world.clock.now() };
}

export async function deployAt(world, _facts, { atMs }) {
  await world.clock.sleep(atMs);
  world.deploy();
}

/** Beats of the heartbeat, before some of which the thing that it watches has changed. */
export async function beatFor(world, facts, pausesMs) {
  for (const pauseMs of pausesMs) {
    await world.clock.sleep(pauseMs);
    facts.level = world.random.chance(0.5) ? facts.level : `level-${world.clock.now()}`;
    void world.fire(scheduleInput({ kind: "heartbeat", name: "watch", at: new Date(world.clock.now()).toISOString() }));
  }
}

/** Once all is quiet, the people answer whatever is still open, so that every turn can end. */
export function lastWords(session, round) {
  return ["ana", "bo"].map((user) => ({ session, user, id: `last-${user}-${round}`, text: "/approve", atMs: 0 }));
}
