import { inflateRawSync } from "node:zlib";
import { CHUNKS } from "./scenario.ts";

// These read the stored bytes themselves, and use none of the code under test.

function decode(cloud, { body }) {
  if (!("blob" in body)) return JSON.parse(inflateRawSync(body));
  return JSON.parse(inflateRawSync(cloud.blobs.objects.get(body.blob))).value;
}

const itemsIn = (cloud) => [...cloud.table.partitions].flatMap(([, partition]) => [...partition.values()]);

function eventsIn(cloud, item) {
  const { atMs, events } = decode(cloud, item);
  return events.map((event) => ({ ...event, atMs }));
}

/** Each session's events, in order, with their records' times. */
export function eventsBySession(cloud) {
  const items = itemsIn(cloud);
  const entries = items.filter(({ pk }) => pk.startsWith("directory#"));
  return new Map(
    entries.map((entry) => {
      const records = items.filter(({ pk }) => pk.startsWith("log#") && pk.includes(entry.sk));
      records.sort((a, b) => a.sk.localeCompare(b.sk));
      return [decode(cloud, entry).session, records.flatMap((record) => eventsIn(cloud, record))];
    }),
  );
}

const ofKind = (events, kind) => events.filter((event) => event.kind === kind);
const times = (list, value) => list.filter((item) => item === value).length;
const textOf = (result) => result.passages.map(({ text }) => text).join("\n");

const callsTo = (events, tool) =>
  ofKind(events, "answered").flatMap(({ calls }) => calls.filter((call) => call.tool === tool));
const resultOf = (events, id) => ofKind(events, "settled").findLast(({ callId }) => callId === id)?.result;

export function hasOpenApproval(events) {
  return ofKind(events, "approval-asked").some(({ callId }) => resultOf(events, callId) === undefined);
}

/** Each takes one session's name and events, and what happened outside, and yields what is wrong. */
export const CHECKERS = {
  *"no acknowledged input is lost or admitted twice"(session, events, facts) {
    const admitted = events.flatMap((event) => event.message?.id ?? []);
    for (const { id } of facts.acknowledged.filter((post) => post.session === session)) {
      if (times(admitted, id) !== 1) yield `${id} was admitted ${times(admitted, id)} times`;
    }
  },

  *"a stranger is never admitted, and is told once"(_session, events, facts) {
    if (events.some(({ message }) => message?.sender.id === "chat:eve")) yield "a stranger was admitted";
    if (facts.parts.filter(({ text }) => text.includes("chat:eve")).length > 1) yield "a stranger was told twice";
  },

  *"no session stalls"(_session, events) {
    const joined = ofKind(events, "joined")
      .flatMap((event) => event.messageIds)
      .concat(ofKind(events, "withdrawn").map((event) => event.messageId));
    for (const { message } of ofKind(events, "received")) {
      if (times(joined, message.id) !== 1) yield `${message.id} joined ${times(joined, message.id)} turns`;
    }
    if (ofKind(events, "turn-started").length !== ofKind(events, "turn-ended").length) yield "a turn never ended";
  },

  *"each turn tells the person something, and an answer has heard all that was said"(_session, events) {
    const texts = new Map(
      ofKind(events, "received").map(({ message }) => [message.id, message.parts[0].text.split("\n")[0]]),
    );
    let [turn, turns, run] = [[], []];
    for (const event of events) {
      if (event.kind === "turn-started") run = event.origin.run;
      turn = event.kind === "turn-started" ? [] : [...turn, event];
      if (event.kind === "cleared") turns = [];
      if (event.kind === "withheld") turns.pop();
      if (event.kind === "turn-ended" && !event.isForgotten) turns.push(turn);
      if (event.kind !== "turn-ended") continue;
      const said = ofKind(turn, "said").at(-1)?.reply.text;
      const isStoppedJob = turn[0].kind === "job-reported" && ofKind(events, "jobs-stopped").length > 0;
      const mayBeSilent = isStoppedJob || (run !== undefined && run.lastWords === undefined);
      if (said === undefined && !mayBeSilent) yield "a turn ended in silence";
      if (!said?.startsWith("heard") || event.isForgotten) continue;
      const isPartial = said.includes("in-part");
      if (isPartial && ofKind(turn, "compaction-failed").length === 0) yield "turns were left out for no reason";
      const asked = ofKind(isPartial ? turn : turns.flat(), "joined").flatMap(({ messageIds }) =>
        messageIds.map((id) => texts.get(id)),
      );
      for (const text of asked)
        if (text.startsWith("say-") && !said.split(" ").includes(text)) yield `${text} went unheard`;
    }
  },

  *"a failed turn is told to the operator too"(_session, events, facts) {
    for (const { remark } of ofKind(events, "turn-ended")) {
      const [error] = remark?.match(/E_\w+: .*(?=\]$)/) ?? [];
      if (error && !facts.warnings.some((text) => text.includes(error))) yield `nobody heard of ${error}`;
    }
  },

  *"a turn waits as long as the provider asks"(_session, events) {
    let untilMs = 0;
    for (const { kind, reason, atMs } of events) {
      if (kind === "model-failed") untilMs = Number(reason.match(/wait until (\d+)/)?.[1] ?? 0);
      if (kind === "turn-ended") untilMs = 0;
      if (kind === "spent" && atMs < untilMs) yield `a request came ${untilMs - atMs} ms early`;
    }
  },

  *"each call has one result"(_session, events) {
    const settled = ofKind(events, "settled").map((event) => event.callId);
    for (const { id } of ofKind(events, "answered").flatMap((event) => event.calls)) {
      // A background call's result is settled a second time, in the turn that reports it.
      const reports = ofKind(events, "job-reported").filter(({ callId }) => callId === id).length;
      if (times(settled, id) !== 1 + reports || reports > 1) yield `${id} has ${times(settled, id)} results`;
    }
  },

  *"no side effect starts twice, and its result is true"(_session, events, facts) {
    const calls = ofKind(events, "answered").flatMap((event) => event.calls);
    for (const { callId, result } of ofKind(events, "settled")) {
      const starts = times(facts.starts, callId);
      if (starts > 1) yield `${callId} started ${starts} times`;
      if (!["effect", "guarded", "remote"].includes(calls.find(({ id }) => id === callId)?.tool)) continue;
      if (result.status === "ok" && !facts.finishes.includes(callId)) yield `${callId} is "ok" but never finished`;
      if (/before this call began|is offline/.test(textOf(result)) && starts > 0)
        yield `${callId} ran after it was cancelled`;
    }
  },

  *"a guarded call starts only after its asker approves"(_session, events, facts) {
    for (const { id } of callsTo(events, "guarded").filter((call) => facts.starts.includes(call.id))) {
      const at = events.findIndex((event) => event.kind === "approved" && event.callId === id);
      const asker = ofKind(events.slice(0, at), "turn-started").at(-1).origin.sender.id;
      const answer = ofKind(events.slice(0, at), "commanded").at(-1)?.message;
      if (at === -1 || answer.sender.id !== asker || answer.parts[0].text !== "/approve") yield `${id} ran unapproved`;
    }
  },

  *"a reminder that was promised comes, and no reminder comes twice"(_session, events) {
    const due = ofKind(events, "received").map(({ message }) => message.parts[0].text.split("\n").at(-1));
    for (const { id } of callsTo(events, "remind")) {
      const isPromised = resultOf(events, id)?.status === "ok";
      if (times(due, id) > 1 || times(due, id) < Number(isPromised)) yield `${id} came ${times(due, id)} times`;
    }
  },

  *"a background call is reported, unless the session was cleared"(_session, events) {
    for (const [at, { kind, callId }] of events.entries()) {
      const isEnd = (event) => event.kind === "cleared" || (event.kind === "job-reported" && event.callId === callId);
      if (kind === "job-started" && !events.slice(at).some(isEnd)) yield `${callId} was never reported`;
    }
  },

  *"a call's changes count once if it succeeded, and otherwise not at all"(_session, events, _facts, sessions) {
    const written = (tool, key) =>
      ofKind(events, "changed").flatMap((event) =>
        event.tool === tool ? event.state.filter((pair) => pair.key === key) : [],
      );
    const heard = ofKind(sessions.get("http:other") ?? [], "received").map(({ message }) => message.parts[0].text);
    const expect = (id, values) => JSON.stringify(resultOf(events, id)?.status === "ok" ? values : []);
    for (const { id } of callsTo(events, "relay")) {
      if (JSON.stringify(written("listener", id).map(({ value }) => value)) !== expect(id, [1]))
        yield `${id}'s signal miscounted`;
      if (JSON.stringify(heard.filter((text) => text === id)) !== expect(id, [id])) yield `${id}'s message miscounted`;
    }
    for (const { id } of callsTo(events, "resumes")) {
      if (JSON.stringify(written("resumes", id).map(({ value }) => value)) !== expect(id, [CHUNKS]))
        yield `${id}'s state miscounted`;
    }
  },

  *"a finished reading has each chunk once, in order"(_session, events) {
    for (const { callId, result } of ofKind(events, "settled")) {
      if (result.status !== "ok" || result.chunks?.read !== CHUNKS) continue;
      const notes = ofKind(events, "noted").filter((event) => event.callId === callId);
      const text = notes.sort((a, b) => a.note.from - b.note.from).map(({ note }) => note.text);
      const seen = [...text.join(" ").matchAll(/#(\d+)/g)].map((match) => Number(match[1]));
      if (seen.join() !== [...Array(CHUNKS).keys()].join()) yield `${callId} was read as ${seen}`;
    }
  },

  *"every part of a reply arrives, first deliveries in order"(session, events, facts) {
    const arrived = [
      ...new Set(facts.parts.filter(({ target }) => `chat:${target}` === session).map((part) => part.idempotencyKey)),
    ];
    const replies = ofKind(events, "said").filter(({ reply }) => reply.to !== null);
    const givenUp = ofKind(events, "send-failed").flatMap((event) => (event.retryAtMs ? [] : event.replyId));
    const keysOf = ({ reply }) => reply.text.split(" | ").map((_, part) => `${reply.id}_${part}`);
    for (const id of givenUp) if (![...facts.refused].some((key) => key.startsWith(id))) yield `${id} was dropped`;
    const expected = replies.filter(({ reply }) => !givenUp.includes(reply.id)).flatMap(keysOf);
    const actual = arrived.filter((key) => expected.includes(key));
    if (actual.join() !== expected.join()) yield `expected ${expected}, and the platform got ${actual}`;
  },
};

/** Each takes the storage, what happened outside and all sessions' events, and yields what is wrong. */
export const AGENT_CHECKERS = {
  *"a checkpoint agrees with the records that it stands for"(cloud) {
    for (const item of itemsIn(cloud).filter(({ pk }) => pk.startsWith("checkpoint#"))) {
      const { seq, attempt, summary, history, seen } = decode(cloud, item);
      const records = cloud.table.from({ pk: item.pk.replace("checkpoint", "log"), sk: "" }).slice(0, seq);
      const events = records.flatMap((record) => eventsIn(cloud, record));
      const kept = events.slice(events.findLastIndex(({ kind }) => kind === "cleared") + 1);
      const compactions = ofKind(kept, "compacted");
      const found = JSON.stringify([attempt, summary, history.length, seen.length]);
      const expected = JSON.stringify([
        records.at(-1).attempt,
        compactions.at(-1)?.summary,
        compactions.reduce(
          (left, { turns }) => left - turns,
          ofKind(kept, "turn-ended").filter((event) => !event.isForgotten).length,
        ),
        events.filter(({ message }) => message).length,
      ]);
      if (found !== expected) yield `it holds ${found}, and the log gives ${expected}`;
    }
  },

  *"a heartbeat reports the latest change, repeats one only after a failure, and records each run"(
    cloud,
    facts,
    sessions,
  ) {
    if (!facts.beats) return;
    const events = sessions.get("chat:b") ?? [];
    const beats = ofKind(events, "received").flatMap(({ message }) =>
      message.run?.schedule === "heartbeat/watch" ? message : [],
    );
    const nowIn = (message) => /<now>\n(.*)/.exec(message?.parts[0].text)?.[1];
    const reports = ofKind(events, "ran").map(({ report }) => report);
    const hasFailed = reports.some(({ outcome, delivery }) => outcome === "failed" || delivery === "failed");
    const ids = beats.map(({ id }) => id);
    if (new Set(ids).size < ids.length) yield "a beat ran twice";
    if (!beats.some((message) => nowIn(message) === facts.level)) yield `${facts.level} was never reported`;
    for (const message of hasFailed ? [] : beats) {
      const previous = /.*<(?:before|earlier)>\n([^\n]*)/s.exec(message.parts[0].text)?.[1];
      if (previous === nowIn(message)) yield `${message.id} reports no change`;
    }
    const stored = itemsIn(cloud)
      .filter(({ pk }) => pk.startsWith("runs#"))
      .flatMap((item) => decode(cloud, item).runs);
    for (const { run } of beats)
      if (stored.some(({ id, outcome }) => id === run.id && !outcome)) yield `${run.id} has no outcome`;
  },

  *"no step that begins during a pause asks a model"(_cloud, { requests, paused }) {
    for (const { atMs, stepBeganAtMs } of paused ? requests : []) {
      if (stepBeganAtMs >= paused.fromMs && atMs < paused.untilMs) yield `a request was made at ${atMs}`;
    }
  },

  *"no step that begins over the daily limit asks a model"(_cloud, { requests, tokensPerDay }) {
    for (const { spentBefore } of requests) if (spentBefore >= tokensPerDay) yield `one began at ${spentBefore} tokens`;
  },

  *"the day's count has all that the logs have"(_cloud, { spent, warnings }, sessions) {
    const usages = ofKind([...sessions.values()].flat(), "spent").map(({ usage }) => usage);
    const logged = usages.reduce((total, usage) => total + usage.inputTokens + usage.outputTokens, 0);
    const isTold = warnings.some((text) => text.includes("could not be added"));
    if (spent < logged && !isTold) yield `it has ${spent} of ${logged} tokens`;
  },
};
