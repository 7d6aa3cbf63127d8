import { identityOf } from "../../agent/people.ts";
import { isPassing, type Recording, type Transcriber, type Transcript } from "../../agent/transcribe-options.ts";
import { messageOf } from "../../base/errors.ts";
import { estimateTokens, sum } from "../../base/text/tokens.ts";
import { withTimeout } from "../../base/time/timers.ts";
import { quoted } from "../../channels/quote.ts";
import { dailyLimitOf } from "../../engine/config.ts";
import type { Message, Origin, Part, Transcription } from "../../engine/input.ts";
import { ownIndex, ownWords, partsToFollow } from "../../engine/own-words.ts";
import { putFile } from "../../storage/files.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { isPaused } from "../../storage/pause.ts";
import { accountsOf, addSpend, spentToday, spentToward } from "../../storage/spend.ts";
import type { Attached, Taken } from "./attachments.ts";
import type { StepDeps } from "./deps.ts";

const TRANSCRIBE_MS = 60_000;
const RETRY_MS = 2000;
/** For a model that reports no tokens, so that the daily limits bind it too. It is about what OpenAI's count. */
const TOKENS_PER_SECOND = 10;
/** Speech, as chat platforms compress it. */
const BYTES_PER_SECOND = 4000;

const DEAF = "I cannot listen to recordings, so please write it";

export async function takeRecording(
  deps: StepDeps,
  ref: SessionRef,
  { sender }: Origin,
  attached: Attached,
  audio: Recording,
): Promise<Taken> {
  const [{ name, isVoice }, { agent, transcribe }] = [attached, deps];
  // What `onMessage` takes out of the words would still be in the sound.
  const isKept = agent.tools.length > 0 && !agent.masksMessages;
  const file = isKept ? await putFile(deps.ports, ref, { name, bytes: audio.bytes, type: audio.mediaType }) : undefined;
  if (transcribe === undefined) return { file, problem: DEAF };
  const heard = await listenTo(deps, transcribe, sender.id, audio);
  if ("problem" in heard) return { file, ...heard };
  const { text, used } = heard;
  if (isVoice) return { file, used, spoken: `[Transcribed from a voice note]\n${text}` };
  return { file, used, quotation: `[Transcribed from the recording ${JSON.stringify(name)}]\n${quoted(text)}` };
}

/** Puts the words of its recordings into a message. */
export function withRecordings(message: Message, taken: readonly Taken[]): Message {
  const used = taken.flatMap((each) => each.used ?? []);
  const total = (name: keyof Transcription): number => sum(used, (each) => each[name]);
  const own = [ownWords(message), ...taken.map(({ spoken }) => spoken)].filter(Boolean).join("\n\n");
  const quotations = taken.flatMap(({ quotation: text }): Part[] => (text ? [{ kind: "text", text }] : []));
  const parts = message.parts.with(ownIndex(message), { kind: "text", text: own });
  return {
    ...message,
    parts: [...quotations, ...partsToFollow({ ...message, parts })],
    untrusted: quotations.length > 0 || undefined,
    transcription: {
      inputTokens: total("inputTokens"),
      outputTokens: total("outputTokens"),
      seconds: total("seconds"),
    },
  };
}

/** A recording's words, or why there are none, in words for the person. What it has cost is in the day's count by then. */
async function listenTo(
  deps: StepDeps,
  transcribe: Transcriber,
  senderId: string,
  recording: Recording,
): Promise<{ text: string; used?: Transcription } | { problem: string; used?: Transcription }> {
  const { agent, ports } = deps;
  const obstacle = await obstacleFor(deps, senderId);
  if (obstacle !== undefined) return { problem: `${obstacle}, so please write it, or send it again later` };
  const attempt = (): Promise<Transcript> =>
    withTimeout(ports.clock, TRANSCRIBE_MS, (signal) => transcribe(recording, signal));
  let transcript: Transcript;
  try {
    transcript = await attempt().catch(async (error: unknown) => {
      if (!isPassing(error)) throw error;
      await ports.clock.sleep(RETRY_MS);
      return attempt();
    });
  } catch (error) {
    ports.warn("A recording could not be transcribed:", { quoted: messageOf(error) });
    return { problem: "it could not be transcribed, so please write it, or send it again" };
  }
  const text = transcript.text.toWellFormed().trim();
  const { seconds = Math.ceil(recording.bytes.length / BYTES_PER_SECOND) } = transcript;
  const { inputTokens = Math.ceil(seconds * TOKENS_PER_SECOND), outputTokens = estimateTokens(text) } = transcript;
  // A failure here would have the recording paid for again.
  const charge = (account: string | undefined): Promise<void> =>
    addSpend(ports, agent, inputTokens + outputTokens, account).catch((error: unknown) =>
      ports.warn(`A transcription could not be added to the day's count. ${messageOf(error)}`),
    );
  await Promise.all(accountsOf(agent, senderId).map(charge));
  const used = { inputTokens, outputTokens, seconds };
  return text === "" ? { problem: "I heard no words in it, so please send it again", used } : { text, used };
}

async function obstacleFor({ agent, ports }: StepDeps, senderId: string): Promise<string | undefined> {
  const own = dailyLimitOf(agent, senderId);
  const ids = own === undefined ? [] : identityOf(agent.people, senderId).ids;
  const [pause, all = 0, ...theirs] = await Promise.all([
    isPaused(ports, agent.name),
    spentToward(ports, agent, agent.limits.tokensPerDay),
    ...ids.map((id) => spentToday(ports, agent.name, id)),
  ]);
  if (pause) return "I am paused";
  const isSpent = all >= agent.limits.tokensPerDay || sum(theirs, Number) >= (own ?? Number.POSITIVE_INFINITY);
  return isSpent ? "today's limit on tokens is reached" : undefined;
}
