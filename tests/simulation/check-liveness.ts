import { textParts } from "./files.ts";
import { callsIn, callsTo, ofKind, resultOf, times } from "./history.ts";
import { CHUNKS } from "./tools.ts";

const arrivalsIn = (lives, name) =>
  lives.flatMap(({ session, events }) =>
    session === name ? events.flatMap(({ message }) => message?.parts[0]?.text ?? []) : [],
  );

const isReportOf = (id) => (event) => event.kind === "job-reported" && event.callId === id;

/** What must have happened once the faults have stopped. Each takes one life of a session, and yields what is wrong. */
export const LIVENESS = {
  *"no session stalls"({ events }) {
    const joined = [...ofKind(events, "joined"), ...ofKind(events, "released")]
      .flatMap((event) => event.messageIds)
      .concat(ofKind(events, "withdrawn").map((event) => event.messageId));
    for (const { message } of ofKind(events, "received")) {
      if (times(joined, message.id) !== 1) yield `${message.id} joined ${times(joined, message.id)} turns`;
    }
    if (ofKind(events, "turn-started").length !== ofKind(events, "turn-ended").length) yield "a turn never ended";
  },

  *"each turn tells the person something, and an answer has heard all that was said"({ events }) {
    const texts = new Map(
      ofKind(events, "received").map(({ message: { id, parts, errand } }) => [
        id,
        errand ? "" : parts[0].text.split("\n")[0],
      ]),
    );
    let [turn, turns, run] = [[], []];
    for (const event of events) {
      if (event.kind === "turn-started") run = event.origin.run;
      turn = event.kind === "turn-started" ? [] : [...turn, event];
      if (event.kind === "edited") texts.set(event.messageId, event.message.parts[0].text);
      if (event.kind === "cleared") turns = [];
      if (event.kind === "rewound") turns = before(event.messageId, turns);
      if (event.kind === "released") turns.push([{ ...event, kind: "joined" }]);
      if (event.kind === "withheld") turns.pop();
      if (event.kind === "turn-ended" && !event.isForgotten) turns.push(turn);
      if (event.kind !== "turn-ended") continue;
      const said = ofKind(turn, "said").findLast(({ reply }) => reply.text !== "")?.reply.text;
      const isStoppedJob = turn[0].kind === "job-reported" && ofKind(events, "jobs-stopped").length > 0;
      const hadNothing =
        run?.schedule === "trigger/alarm"
          ? ofKind(turn, "answered").at(-1)?.text === "NO_REPLY"
          : ofKind(turn, "ran").some(({ report }) => report.outcome === "silent") && !run?.isOnce;
      const isTakenOver = turn.some(({ cause }) => cause === "takeover");
      const mayBeSilent =
        isStoppedJob || isTakenOver || hadNothing || (run !== undefined && run.lastWords === undefined);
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

  *"a failed turn is told to the operator too"({ events }, _facts, _lives, { warnings }) {
    for (const { remark } of ofKind(events, "turn-ended")) {
      const [error] = remark?.match(/E_\w+:/) ?? [];
      if (error && !warnings.some((text) => text.includes(error))) yield `nobody heard of ${error}`;
    }
  },

  *"a stop drops only its own sender's messages"({ events: all, records }) {
    const messages = new Map(ofKind(all, "received").map(({ message }) => [message.id, message]));
    for (const { events } of records) {
      const at = events.findIndex(({ kind }) => kind === "halted");
      if (events[at - 1]?.kind !== "commanded") continue;
      const { sender } = events[at - 1].message;
      const end = events.findIndex(
        (event, index) => index > at && !["jobs-stopped", "said", "joined", "withdrawn"].includes(event.kind),
      );
      const dropped = events
        .slice(at, end === -1 ? undefined : end)
        .flatMap((event) => event.messageIds ?? event.messageId ?? []);
      for (const { id, from, sender: theirs } of dropped.map((each) => messages.get(each)))
        if (!from && ![theirs.id, "(operator)"].includes(sender.id)) yield `${sender.id} dropped ${id}`;
    }
  },

  *"each call has one result"({ events }) {
    const settled = ofKind(events, "settled").map((event) => event.callId);
    for (const { id, tool, calledBy } of callsIn(events)) {
      // A background call's result is settled a second time, in the turn that reports it.
      const reports = events.filter(
        (event, at) =>
          event.kind === "job-started" && event.callId === id && events.slice(at).some(isReportOf(calledBy?.id ?? id)),
      ).length;
      // Only a script may become a job again.
      if (times(settled, id) !== 1 + reports || (reports > 1 && tool !== "script"))
        yield `${id} has ${times(settled, id)} results`;
    }
  },

  *"a reminder that was promised comes, and no reminder comes twice"(
    { session, events },
    { forgetting, skewMs = 0 },
    lives,
  ) {
    const due = arrivalsIn(lives, session).map((text) => text.split("\n").at(-1));
    for (const { id } of callsTo(events, "remind")) {
      // Forgetting a person cancels their reminders in shared sessions too.
      const askedAtMs = events.find(({ calls }) => calls?.some((call) => call.id === id)).at;
      const isPromised = resultOf(events, id)?.status === "ok" && !(askedAtMs <= forgetting?.untilMs + 2 * skewMs);
      if (times(due, id) > 1 || times(due, id) < Number(isPromised)) yield `${id} came ${times(due, id)} times`;
    }
  },

  *"a background call is reported, unless the session was cleared"({ events }) {
    for (const [at, { kind, callId }] of events.entries()) {
      if (kind !== "job-started") continue;
      const { calledBy } = callsIn(events).find(({ id }) => id === callId);
      const isEnd = (event) => event.kind === "cleared" || isReportOf(calledBy?.id ?? callId)(event);
      if (!events.slice(at).some(isEnd)) yield `${callId} was never reported`;
    }
  },

  *"a call's changes count once if it succeeded, and otherwise not at all"({ events }, { forgetting }, lives) {
    const written = (tool, key) =>
      ofKind(events, "changed").flatMap((event) =>
        event.tool === tool ? event.state.filter((pair) => pair.key === key) : [],
      );
    const heard = arrivalsIn(lives, "http:other");
    const isHeardForgotten = forgetting && lives.some(({ session, deletion }) => session === "http:other" && deletion);
    const expect = (id, values) => JSON.stringify(resultOf(events, id)?.status === "ok" ? values : []);
    for (const { id } of callsTo(events, "relay")) {
      if (JSON.stringify(written("listener", id).map(({ value }) => value)) !== expect(id, [1]))
        yield `${id}'s signal miscounted`;
      if (!isHeardForgotten && JSON.stringify(heard.filter((text) => text === id)) !== expect(id, [id]))
        yield `${id}'s message miscounted`;
    }
    for (const { id } of callsTo(events, "resumes")) {
      if (JSON.stringify(written("resumes", id).map(({ value }) => value)) !== expect(id, [CHUNKS]))
        yield `${id}'s state miscounted`;
    }
  },

  *"every part of a reply arrives, first deliveries in order"({ session, events }, facts) {
    const arrived = [
      ...new Set(facts.parts.filter(({ target }) => `chat:${target}` === session).map((part) => part.idempotencyKey)),
    ];
    const replies = ofKind(events, "said").filter(({ reply }) => reply.to !== null);
    const givenUp = ofKind(events, "send-failed").flatMap((event) => (event.retryAtMs ? [] : event.replyId));
    const keysOf = ({ reply }) => [...textParts(reply), ...(reply.files ?? [])].map((_, part) => `${reply.id}_${part}`);
    for (const id of givenUp) if (![...facts.refused].some((key) => key.startsWith(id))) yield `${id} was dropped`;
    const expected = replies.filter(({ reply }) => !givenUp.includes(reply.id)).flatMap(keysOf);
    const actual = arrived.filter((key) => expected.includes(key));
    if (actual.join() !== expected.join()) yield `expected ${expected}, and the platform got ${actual}`;
  },
};

/** The turns, as far as they had come before this message joined one. */
function before(id, turns) {
  const ids = ofKind(turns.flat(), "joined").flatMap(({ messageIds }) => messageIds);
  return [[{ kind: "joined", messageIds: ids.slice(0, ids.indexOf(id)) }]];
}
