import { TRANSCRIPT_TOKENS } from "./files.ts";
import { ofKind, times } from "./history.ts";
import { WINDOW } from "./model.ts";

const ANSWER_TOKENS = 100;

const itemsOf = ({ dynamo }, kind) => dynamo.items().filter(({ pk }) => pk.S.startsWith(`${kind}#`));
const idsIn = ({ events }) => events.flatMap((event) => event.message?.id ?? []);
const wasForgotten = (lives, name) => lives.some(({ session, deletion }) => session === name && deletion?.isForgotten);

/** Whether a message stays in the history, where an edit would find it. One from the dead letters may come after its edit. */
const alwaysHolds = ({ events, deletion }, id, editedAtMs) =>
  !deletion &&
  ofKind(events, "received").some(({ message, at }) => message.id === id && at < editedAtMs + 600_000) &&
  !events.some(({ kind }) => ["cleared", "compacted", "withdrawn", "withheld"].includes(kind));

/** Each finished turn that a history still holds, as the ids of its messages. */
function turnsLeftBy(events) {
  let [turns, ids] = [[], []];
  for (const event of events) {
    if (event.kind === "turn-started") ids = [];
    if (event.kind === "joined") ids.push(...event.messageIds);
    if (event.kind === "released") turns.push(event.messageIds);
    if (event.kind === "turn-ended" && !event.isForgotten) turns.push(ids);
    if (event.kind === "compacted") turns = turns.slice(event.turns);
    const edited = event.kind === "rewound" ? turns.findIndex((each) => each.includes(event.messageId)) : -1;
    if (edited !== -1) turns = turns.slice(0, edited);
  }
  return turns;
}

/** Each takes the world, what happened outside and every session's lives, and yields what is wrong. */
export const AGENT_CHECKERS = {
  *"no record is overwritten"({ history }) {
    yield* history.overwritten;
  },

  *"no acknowledged input is lost"({ skewMs }, { acknowledged, forgetting }, lives) {
    for (const { session, id, firstAtMs, edit } of acknowledged) {
      if (
        edit !== undefined &&
        !lives.some((life) => life.session === session && alwaysHolds(life, edit.of, firstAtMs))
      )
        continue;
      const mayBeDropped = wasForgotten(lives, session) && firstAtMs <= forgetting.untilMs + 2 * skewMs;
      if (!mayBeDropped && !lives.some((life) => life.session === session && idsIn(life).includes(id))) yield id;
    }
  },

  *"a message is stored before the model is asked"(_world, { unstored }) {
    yield* new Set(unstored);
  },

  *"no side effect starts twice"(_world, { starts }) {
    for (const id of new Set(starts)) if (times(starts, id) > 1) yield `${id} started ${times(starts, id)} times`;
  },

  *"only a fault or a lost race holds a message back"({ heldUp }) {
    yield* new Set(heldUp.filter((text) => !text.includes("wrote to this session first")));
  },

  *"no provider would refuse a request"(_world, { badRequests }) {
    yield* new Set(badRequests);
  },

  *"a stranger is told once"(_world, { parts }) {
    if (parts.filter(({ text }) => text.includes("chat:eve")).length > 1) yield "they were told twice";
  },

  *"nothing is left of a deleted session, and nothing comes back"(world, { acknowledged, forgetting }, lives) {
    const keys = [...world.dynamo.items().map(({ pk }) => `${pk.S}#`), ...world.cloud.blobs.objects.keys()];
    for (const { session, hash, epoch, deletion } of lives.filter((life) => life.deletion)) {
      yield* new Set(keys.filter((key) => key.includes(`#${hash}#${epoch}#`) || key.includes(`/${hash}/e${epoch}-`)));
      if (!deletion.isForgotten) continue;
      const later = lives.filter((life) => life.session === session && life.epoch > epoch).flatMap(idsIn);
      for (const post of acknowledged) {
        if (post.session === session && post.lastAtMs < forgetting.fromMs - 2 * world.skewMs && later.includes(post.id))
          yield `${post.id} came back`;
      }
    }
  },

  *"every session is listed under the day of its latest record"(world, _facts, lives) {
    const listed = itemsOf(world, "active").map(({ sk }) => sk.S);
    for (const { session, hash, epoch, records, deletion } of lives) {
      if (deletion) continue;
      const { atMs } = world.dynamo.valueOf(
        world.dynamo.partitions.get(`log#sim#${hash}#${epoch}`).get(`${records.length}`.padStart(12, "0")),
      );
      if (!listed.includes(`${99_999 - Math.floor(atMs / 86_400_000)}/${hash}/${epoch}`)) yield session;
    }
  },

  *"a checkpoint agrees with the records that it stands for"(world, _facts, lives) {
    for (const item of itemsOf(world, "checkpoint")) {
      const life = lives.find(({ hash, epoch }) => item.pk.S.endsWith(`${hash}#${epoch}`));
      if (life.deletion) continue;
      const { seq, attempt, summary, history } = world.dynamo.valueOf(item);
      const events = life.records.slice(0, seq).flatMap((record) => record.events);
      const kept = events.slice(events.findLastIndex(({ kind }) => kind === "cleared") + 1);
      const compactions = ofKind(kept, "compacted");
      const found = JSON.stringify([attempt, summary, history.length]);
      const expected = JSON.stringify([
        life.records[seq - 1]?.attempt,
        compactions.at(-1)?.summary,
        turnsLeftBy(kept).length,
      ]);
      if (found !== expected) yield `it holds ${found}, and the log gives ${expected}`;
    }
  },

  *"a heartbeat reports the latest change, repeats one only after a failure, and records each run"(
    world,
    facts,
    lives,
  ) {
    if (!facts.beats || wasForgotten(lives, "chat:b")) return;
    const events = lives.flatMap((life) => (life.session === "chat:b" ? life.events : []));
    const beats = ofKind(events, "received").flatMap(({ message }) =>
      message.run?.schedule === "heartbeat/watch" ? message : [],
    );
    const nowIn = (message) => /<now>\n(.*)/.exec(message?.parts[0].text)?.[1];
    const hasFailed = ofKind(events, "ran").some(
      ({ report }) => report.outcome === "failed" || report.delivery === "failed",
    );
    if (!beats.some((message) => nowIn(message) === facts.level)) yield `${facts.level} was never reported`;
    for (const message of hasFailed ? [] : beats) {
      const previous = /.*<(?:before|earlier)>\n([^\n]*)/s.exec(message.parts[0].text)?.[1];
      if (previous === nowIn(message)) yield `${message.id} reports no change`;
    }
    const stored = itemsOf(world, "runs").flatMap((item) => world.dynamo.valueOf(item).runs ?? []);
    for (const { run } of beats)
      if (stored.some(({ id, outcome }) => id === run.id && !outcome)) yield `${run.id} has no outcome`;
  },

  *"no step that begins during a pause asks a model"(_world, { requests, paused }) {
    for (const { atMs, stepBeganAtMs } of paused ? requests : [])
      if (stepBeganAtMs >= paused.fromMs && atMs < paused.untilMs) yield `a request was made at ${atMs}`;
  },

  *"no step that begins over the daily limit asks a model"(_world, { requests, tokensPerDay }) {
    for (const { spentBefore, isSameDay } of requests)
      if (isSameDay && spentBefore >= tokensPerDay) yield `one began at ${spentBefore} tokens`;
  },

  *"tokens charged match tokens used, within the documented bound"(
    world,
    { prompts, transcriptions, tokensPerDay },
    lives,
  ) {
    const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
    const tokensOf = ({ usage }) => usage.inputTokens + usage.outputTokens;
    const spent = lives.flatMap(({ events }) => ofKind(events, "spent"));
    const [made, guessed] = [
      spent.filter(({ request }) => request),
      [...spent, ...ofKind(world.history.strays, "spent")].filter(({ request }) => !request),
    ];
    const counted = Number(
      sum(itemsOf(world, "spend"), ({ pk, total }) => (/#agent(-.)?$/.test(pk.S) ? Number(total.N) : 0)),
    );

    // Each request at most once, with its answer, and each guess once. A counter cannot tell a repeated addition.
    // Batches that are read side by side are added as one.
    const rounds = lives.flatMap(({ records }) => records.map(({ events }) => sum(ofKind(events, "spent"), tokensOf)));
    const largest = Math.max(WINDOW, ...rounds);
    const most =
      sum(prompts, ({ tokens }) => tokens + ANSWER_TOKENS) +
      sum(guessed, tokensOf) +
      transcriptions.length * TRANSCRIPT_TOKENS +
      world.repeats.additions * largest;
    const least = world.warnings.some((text) => text.includes("could not be added")) ? 0 : sum(made, tokensOf);
    if (counted < least || counted > most) yield `the days have ${counted}, and not ${least} to ${most}`;

    // A lost ask is one prompt for each redelivery.
    const asks = guessed.filter(({ purpose }) => purpose === "ask");
    if (asks.length > world.repeats.steps)
      yield `${asks.length} asks were guessed at in ${world.repeats.steps} redeliveries`;
    for (const ask of asks) if (tokensOf(ask) > WINDOW) yield `an ask was guessed at ${tokensOf(ask)}`;

    // A lost round of reading was announced, and is as large as the round that is made in its place.
    for (const { records } of lives) {
      for (const [at, { events }] of records.entries()) {
        const guess = events.find(({ kind, purpose, request }) => kind === "spent" && purpose === "read" && !request);
        if (guess === undefined) continue;
        const earlier = records.slice(0, at).flatMap((record) => record.events);
        if (
          earlier.findLast(({ kind }) => ["attempted", "noted", "reading-started"].includes(kind)).kind !== "attempted"
        )
          yield "a reading that never began was charged";
        const again =
          records[at + 1]?.events.flatMap(({ purpose, request }) => (purpose === "read" && request) || []) ?? [];
        const sent = sum(again, ({ digest }) => prompts.find((prompt) => prompt.digest === digest)?.tokens ?? WINDOW);
        if (again.length > 0 && !(tokensPerDay < 1e9) && tokensOf(guess) > sent)
          yield `${tokensOf(guess)} were charged for ${sent}`;
      }
    }
  },
};
