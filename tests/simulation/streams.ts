import { chats } from "../../shared/runtime/http/stream/chat.ts";
import { AGENT } from "./agent.ts";
import { ofKind } from "./history.ts";

// Clients that follow their messages on `http`, with faults of their own, and that sometimes ask for one again.

const TRIES = 3;
const STREAM_MS = 30_000;

/** What a seed's messages become, if they come with streams. */
export function randomStreams(random, { posts }) {
  const isWords = ({ session, text }) => session === "http:a" && text.startsWith("say-");
  return {
    streams: [],
    posts: posts.map((post, index) => {
      const old = isWords(post) && random.chance(0.3) && posts.slice(0, index).findLast(isWords);
      return isWords(post) ? { ...post, isWatched: true, replaces: old ? { messageId: old.id } : undefined } : post;
    }),
  };
}

/** The model's words as it writes them, which may begin otherwise than they end. */
export async function write({ random, clock }, { onText }, text) {
  for (const soFar of [random.chance(0.3) ? "a false start" : text.slice(0, 5), text.slice(0, 12)]) {
    onText?.(soFar);
    await clock.sleep(300);
  }
}

/** It comes back after a failure, and then begins with nothing. */
export async function watch(world, facts, id) {
  const read = async ({ ports }) => {
    const chat = chats(ports, { name: AGENT, channels: [] })({ prefix: "http:" }, new Request("http://sim/"));
    const following = await chat.find(await chat.open("a"), { ids: [id] });
    const stream = { id, epoch: following.at.ref.epoch, pieces: [] };
    facts.streams.push(stream);
    for await (const piece of chat.follow(following)) stream.pieces.push(piece);
    if (stream.pieces.some(({ kind }) => kind === "retract")) world.reach("words taken back");
  };
  for (let tries = 0; tries < TRIES; tries++) if (await world.attempt("stream", read, STREAM_MS)) return;
}

function textsOf(pieces) {
  const texts = new Map();
  for (const { kind, id, delta } of pieces) {
    if (kind === "text") texts.set(id, (texts.get(id) ?? "") + delta);
    if (kind === "retract") texts.delete(id);
  }
  return [...texts.values()];
}

export const STREAM_CHECKERS = {
  *"a stream that ends has the stored words and results, each once"(_world, { streams }, lives) {
    for (const { id, epoch, pieces } of streams) {
      const { events = [], deletion } = lives.find((life) => life.session === "http:a" && life.epoch === epoch) ?? {};
      const from = events.findIndex(({ kind, messageIds }) => kind === "joined" && messageIds.includes(id));
      const { kind, failure, waitingFor } = pieces.at(-1) ?? {};
      if (kind !== "end" || failure || waitingFor || deletion || from === -1) continue;
      const turn = events.slice(
        from,
        events.findIndex(({ kind }, at) => at > from && kind === "turn-ended"),
      );
      const stored = ofKind(turn, "said").flatMap(({ reply }) => (reply.error ? [] : reply.text || []));
      // What was on show at a stop stays.
      const shown = textsOf(pieces).filter((text) => stored.includes(text) || ofKind(turn, "stopping").length === 0);
      if (shown.join("\n") !== stored.join("\n")) yield `${id} was shown ${shown}, and not ${stored}`;
      const idsOf = (wanted) => pieces.flatMap((piece) => (piece.kind === wanted ? piece.id : [])).sort();
      if (idsOf("call").join() !== idsOf("result").join()) yield `${id} had a call without one result`;
    }
  },
};
