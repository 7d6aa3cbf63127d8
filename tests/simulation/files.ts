import { toolReturn } from "../../shared/index.ts";
import { blobKey, blobPrefix } from "../../shared/storage/keys.ts";
import { CARD } from "./control.ts";
import { UPLOAD_FAULTS } from "./faults.ts";
import { isChild, ofKind, textIn, times } from "./history.ts";

// Files that tools give and that people send, a platform that takes uploads, and voice notes.

export const TRANSCRIPT_TOKENS = 30;
export const RECORDING = Buffer.from(`OggS\0\0\0\0\0\0\0\0${CARD}`);
const SPOKEN = "spoken words";

/** Its name says what a file holds, which is no valid text. */
const bytesFor = (name) => Buffer.concat([Buffer.from([0xff, 0, 13, 10]), Buffer.from(name)]);

export function fileFrom({ idempotencyKey }, number) {
  const name = `résumé ${idempotencyKey.slice(-12)} ${number}.csv`;
  return toolReturn(bytesFor(name), { category: "file", name });
}

/** What a seed's messages become, if they come with voice notes and, over HTTP, with files. */
export function randomFiles(random, { posts }) {
  const more = () => ({
    hasVoice: random.chance(0.2),
    encloses: random.chance(0.25) && random.pick(["data", "upload"]),
  });
  return {
    takesUploads: random.chance(0.8),
    posts: posts.map((post) => (post.text.startsWith("say-") ? { ...post, ...more() } : post)),
  };
}

/** An upload is in the bucket before its message is sent. */
export async function enclosuresOf({ clock, cloud, random }, owner, { encloses, hasVoice }) {
  const [name, bytes] = hasVoice ? ["memo.ogg", RECORDING] : ["table.csv", Buffer.from(`enclosed text\n${CARD}`)];
  if (encloses !== "upload") return encloses ? [{ name, data: bytes.toString("base64") }] : undefined;
  const key = blobKey({ clock, randomId: () => random.hex(24) }, "upload", owner);
  await cloud.blobs.put(key, bytes);
  return [{ name, upload: key.slice(blobPrefix("upload", owner).length) }];
}

export function transcriber(facts, outside, stepOf) {
  return () =>
    outside("transcription", () => {
      facts.transcriptions.push(stepOf());
      return { text: `${SPOKEN}\n${CARD}`, seconds: 2, inputTokens: TRANSCRIPT_TOKENS, outputTokens: 0 };
    });
}

/** A fault may last, until the link goes in the file's place. */
export function uploader(world, facts, outside, stepOf) {
  return ({ to: { target }, name, bytes, idempotencyKey }) =>
    outside("upload", () => {
      const fault = facts.outages.get(idempotencyKey) ?? world.faultAt("upload", UPLOAD_FAULTS);
      if (fault && world.random.chance(0.3)) facts.outages.set(idempotencyKey, fault);
      if (fault === "upload put off") return { kind: "retry", reason: fault, afterMs: 3000 };
      if (fault === "upload refused") return { kind: "refused", reason: fault };
      if (fault === "upload hangs") return new Promise(() => {});
      facts.parts.push({ ...stepOf(), target, text: name, idempotencyKey, file: { name, bytes } });
      if (fault === "upload unanswered") throw new Error(fault);
      return { kind: "sent" };
    });
}

/** What a part stands for, if it is a file's link: the file that it leads to, under the key that its upload has. */
export function asFile(world, { session }, { text, idempotencyKey }) {
  const [, hash, id, name] = /\/files\/(\w+)\/([^/]+)\/\d+\/\w+\/([^)]+)\)/.exec(text) ?? [];
  if (hash === undefined) return undefined;
  world.reach("file as a link");
  const prefix = blobPrefix("bytes", { agent: "sim", session });
  const bytes = prefix.includes(hash) ? world.cloud.blobs.objects.get(prefix + id) : undefined;
  return { idempotencyKey: idempotencyKey.replace(/_0$/, ""), file: { name: decodeURIComponent(name), bytes } };
}

export const textParts = ({ text }) => (text === "" ? [] : text.split(" | "));

export const FILE_CHECKERS = {
  *"a file arrives whole, and again only after an unknown outcome"({ faults }, { parts }, lives) {
    for (const { events, deletion } of lives) {
      for (const { reply } of ofKind(events, "said")) {
        const receipts = ofKind(events, "sent").filter(({ replyId }) => replyId === reply.id);
        for (const [index, { name }] of (reply.files ?? []).entries()) {
          const at = textParts(reply).length + index;
          const arrivals = parts.filter(({ idempotencyKey }) => idempotencyKey === `${reply.id}_${at}`);
          const isWhole = ({ file }) => file?.name === name && file.bytes && bytesFor(name).equals(file.bytes);
          if (!deletion?.isForgotten && !arrivals.every(isWhole)) yield `${name} was damaged`;
          if (arrivals.some(({ stepBeganAtMs }) => stepBeganAtMs > receipts[at]?.at) || arrivals.length > 1 + faults)
            yield `${name} came again`;
        }
      }
    }
  },

  *"what a turn's tools give goes out once, with its answer at the latest"(_world, _facts, lives) {
    for (const { events } of lives) {
      const said = [];
      let [given, isAnswered] = [[], false];
      for (const { kind, files, reply } of events) {
        if (kind === "turn-started") [given, isAnswered] = [[], false];
        if (kind === "gave") given.push(...files.map(({ name }) => name));
        if (kind === "said") said.push(...(reply.files ?? []).map(({ name }) => name));
        isAnswered ||= kind === "said" && reply.text.startsWith("heard");
        if (kind === "turn-ended" && isAnswered) yield* given.filter((name) => !said.includes(name));
      }
      for (const name of new Set(said)) if (times(said, name) > 1) yield `${name} was said twice`;
    }
  },

  *"a session holds only its own files, and none outlives it"({ cloud }, _facts, lives) {
    const living = lives.filter(({ deletion }) => !deletion);
    for (const key of cloud.blobs.objects.keys()) {
      const isOwned = living.some(({ hash, epoch }) => key.includes(`/${hash}/e${epoch}-`));
      if (key.startsWith("upload/") || (key.startsWith("bytes/") && !isOwned)) yield `${key} is left`;
    }
    for (const { events, hash } of living.filter((life) => !isChild(life))) {
      const files = events.flatMap(({ files, reply, message }) => files ?? (reply ?? message)?.files ?? []);
      for (const { blob } of files)
        if (!blob.includes(hash) || !cloud.blobs.objects.has(blob)) yield `${blob} is amiss`;
    }
  },

  *"a file or a voice note is in its message, or is named with its cause"(world, facts, lives) {
    for (const { events } of lives) {
      for (const { message } of ofKind(events, "received")) {
        const { encloses, hasVoice } = facts.posts.find(({ id }) => id === message.id) ?? {};
        const words = message.parts.map(({ text }) => text).join();
        if (!(message.replyTo === null ? encloses : hasVoice) || message.hooked === "failed") continue;
        if (words.includes("upload is missing") && !facts.forgetting) yield `${message.id} lost its upload`;
        const isThere = hasVoice ? words.includes(SPOKEN) && message.transcription : message.files;
        if (isThere) world.reach(hasVoice ? "voice note heard" : `file by ${encloses}`);
        else if (!/could not be read|\(withheld\)/.test(words)) yield textIn(message);
      }
    }
    for (const { stepBeganAtMs, atMs } of facts.paused ? facts.transcriptions : [])
      if (stepBeganAtMs >= facts.paused.fromMs && atMs < facts.paused.untilMs) yield "one was heard during a pause";
  },
};
