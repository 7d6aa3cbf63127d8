import { text } from "node:stream/consumers";
import { type Environment, modelSettings } from "../agent/model-settings.ts";
import type { Recording, Transcriber, Transcript, TranscriptionModelOptions } from "../agent/transcribe-options.ts";
import { messageOf, WakeloopError } from "../base/errors.ts";
import { recordOf } from "../base/fields.ts";
import { Multipart } from "../base/multipart.ts";
import type { Secrets } from "../base/ports.ts";
import { failure } from "../engine/model.ts";
import { urlAt } from "./adapter.ts";
import { failureOf, jsonOrText } from "./failure.ts";
import { post, Refusal } from "./http.ts";
import { bearer, keyOf, safeLine } from "./key.ts";
import { usageOf } from "./usage.ts";

/** By the types of `audioTypeOf`. OpenAI goes by a file's extension, so the platform's own, such as `.oga`, is not used. */
const EXTENSIONS = new Map([
  ["audio/aac", "aac"],
  ["audio/amr", "amr"],
  ["audio/flac", "flac"],
  ["audio/mp4", "m4a"],
  ["audio/mpeg", "mp3"],
  ["audio/ogg", "ogg"],
  ["audio/wav", "wav"],
  ["audio/webm", "webm"],
]);
const OPUS_SAMPLES_PER_SECOND = 48_000;
/** Far beyond any recording that can be sent. */
const SECONDS_MAX = 24 * 60 * 60;

/** Calls `POST /audio/transcriptions` once. Settings are read on each call, so that a bad one fails a call and not the function. */
export function transcriptionClient(
  options: TranscriptionModelOptions,
  env: Environment,
  secrets: Secrets,
): Transcriber {
  const { id, language, provider, baseUrl, apiKey } = options;
  return async (audio, signal) => {
    const settings = modelSettings({ id, provider, baseUrl, apiKey }, env);
    const url = urlAt(settings.baseUrl, "/audio/transcriptions");
    const form = formOf(audio, { model: id, response_format: "json", ...(language && { language }) });
    let key: string | undefined;
    try {
      key = await keyOf(settings.authentication, secrets, "model");
      const headers = { ...bearer(key), "content-type": form.type };
      // `post` hands its body to Node as it is, so bytes will do.
      const body = Buffer.concat(form.chunks) as unknown as string;
      return transcriptIn(await text(await post(url, { headers, body, signal })), audio);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof WakeloopError) throw error;
      const { class: kind, reason } =
        error instanceof Refusal
          ? failureOf(error.status === 200 ? undefined : error.status, jsonOrText(error.text))
          : failure("busy", messageOf(error));
      const problem = `${id} at ${url.host} gave no transcript (${safeLine(reason, key, url)}).`;
      throw kind === "busy"
        ? new WakeloopError("E_TRANSCRIBE_BUSY", `${problem} Try again.`)
        : new WakeloopError(
            "E_TRANSCRIBE",
            `${problem} Check transcriptionModel, and that it takes ${audio.mediaType}.`,
          );
    }
  };
}

function formOf({ bytes, mediaType }: Recording, fields: Record<string, string>): Multipart {
  const type = mediaType.replace(/;.*/s, "").trim();
  const extension = EXTENSIONS.get(type);
  if (extension === undefined) {
    const known = [...EXTENSIONS.values()].join(", ");
    throw new WakeloopError("E_TRANSCRIBE", `The recording is in no known format. Send one of ${known}.`);
  }
  return new Multipart(fields, { field: "file", name: `voice.${extension}`, mediaType: type, bytes });
}

/** A success with no text, such as a gateway's page, is a refusal: it must not become the person's words. */
function transcriptIn(answer: string, { bytes }: Recording): Transcript {
  const { text: words, usage, duration } = recordOf(jsonOrText(answer));
  if (typeof words !== "string") throw new Refusal(200, new Map(), answer);
  const seconds = [recordOf(usage).seconds, duration, opusSeconds(bytes)]
    .map(Number)
    .find((each) => each > 0 && each < SECONDS_MAX);
  const { inputTokens, outputTokens } = usageOf(usage) ?? {};
  return { text: words.toWellFormed().trim(), seconds, inputTokens, outputTokens };
}

/** Many servers name no duration. Most voice notes are Ogg Opus, whose last page counts the samples. */
function opusSeconds({ buffer, byteOffset, byteLength }: Uint8Array): number | undefined {
  const bytes = Buffer.from(buffer, byteOffset, byteLength);
  const lastPage = bytes.lastIndexOf("OggS\0");
  if (bytes.toString("latin1", 28, 36) !== "OpusHead" || lastPage + 14 > bytes.length) return undefined;
  return Number(bytes.readBigInt64LE(lastPage + 6)) / OPUS_SAMPLES_PER_SECOND;
}
