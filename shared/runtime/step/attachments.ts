import { isText } from "../../base/text/bytes.ts";
import { count } from "../../base/text/cut.ts";
import { decodeDocument } from "../../base/text/decode.ts";
import { fileName, hasExtension } from "../../base/text/file-name.ts";
import { isOffice, OFFICE_TYPE, officeProblem } from "../../base/text/office/recognise.ts";
import { audioTypeOf, mediaTypeOf } from "../../channels/media.ts";
import type { Message, Origin, Part, Transcription } from "../../engine/input.ts";
import { IMAGE_BYTES_MAX } from "../../engine/prompt/budget.ts";
import type { StoredFile } from "../../engine/stored-file.ts";
import { ATTACHMENTS_MAX, FILE_BYTES_MAX, putFile } from "../../storage/files.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { typeOfBytes } from "../file-type.ts";
import { loadHooks } from "../hooks/load.ts";
import { hookScope, type StepDeps } from "./deps.ts";

const MB = 1024 * 1024;
/** The session waits meanwhile, so no download of a message begins later than this. */
const DOWNLOADS_MS = 30_000;
const SAMPLE_BYTES = 8192;

export const UNREADABLE = "I can read only images, PDFs and text files, as well as Word, Excel and PowerPoint files";
export const TOO_LARGE = `it is too large: I take files of up to ${FILE_BYTES_MAX / MB} MB and images of up to ${IMAGE_BYTES_MAX / MB} MB`;
const TOO_MANY = `I take ${ATTACHMENTS_MAX} attachments at a time`;
const TOO_SLOW = "the files before it took too long, so please send it again";

/** An attachment, from a platform or a request. Every string that stands for one says why not, in words for the person. */
export interface Attached {
  name: string;
  isVoice?: boolean;
  fetch(): Promise<Buffer | string>;
}

/** `mediaType` is as far as we can read it: an image's, a PDF's, that of all Office files, or plain text. */
type File = { bytes: Buffer; mediaType: string };

/** What comes of one attachment. It may be kept for the tools, and yet have a problem. */
export interface Taken {
  file?: StoredFile;
  part?: Part;
  problem?: string;
  /** A recording's words: the sender's own, or else anyone's, as a quotation. */
  spoken?: string;
  quotation?: string;
  used?: Transcription;
}

/** Stores the attachments, since a platform's links soon expire. `problems` says which cannot be read, and why. */
export async function withAttachments(
  deps: StepDeps,
  ref: SessionRef,
  words: Message,
  attachments: readonly Attached[],
): Promise<{ message: Message; problems: string[]; hasContent: boolean }> {
  const { clock } = deps.ports;
  const [taken, untilMs]: [Taken[], number] = [[], clock.now() + DOWNLOADS_MS];
  for (const [index, attached] of attachments.entries()) {
    const skipped = index >= ATTACHMENTS_MAX ? TOO_MANY : clock.now() > untilMs ? TOO_SLOW : undefined;
    const given = skipped && deps.agent.masksMessages ? "" : await screenedName(deps, ref, words, attached.name);
    const name = fileName(given) || "a file";
    const bytes = skipped ?? (await attached.fetch());
    const { problem, ...rest } =
      typeof bytes === "string" ? { problem: bytes } : await take(deps, ref, words, { ...attached, name }, bytes);
    taken.push({ ...rest, problem: problem && `${name}: ${problem}` });
  }
  const problems = taken.flatMap(({ problem }) => problem ?? []);
  const notes = problems.map(
    (problem): Part => ({ kind: "text", text: `[An attachment could not be read. ${problem}.]` }),
  );
  const [parts, files] = [taken.flatMap(({ part }) => part ?? []), taken.flatMap(({ file }) => file ?? [])];
  const heard = taken.some(({ used }) => used) ? (await import("./voice.ts")).withRecordings(words, taken) : words;
  const message = {
    ...heard,
    parts: [...heard.parts, ...notes, ...parts],
    files: files.length > 0 ? files : undefined,
  };
  return { message, problems, hasContent: taken.some(({ part, spoken, quotation }) => part ?? spoken ?? quotation) };
}

async function take(
  deps: StepDeps,
  ref: SessionRef,
  origin: Origin,
  attached: Attached,
  bytes: Buffer,
): Promise<Taken> {
  const { name, isVoice } = attached;
  const audioType = audioTypeOf(bytes);
  // These two hold video as well.
  const mayBeVideo = /mp4|webm/.test(audioType ?? "") && !isVoice && !/\.(m4a|weba)$/i.test(name);
  if (audioType !== undefined && !mayBeVideo) {
    if (deps.transcribe === undefined && !isVoice && deps.agent.tools.length > 0)
      return forToolsOnly(deps, ref, name, bytes);
    return (await import("./voice.ts")).takeRecording(deps, ref, origin, attached, { bytes, mediaType: audioType });
  }
  const mediaType = mediaTypeOf(bytes) ?? (await documentTypeOf(bytes));
  if (mediaType === undefined) return forToolsOnly(deps, ref, name, bytes, officeProblem(name, bytes));
  if (mediaType.startsWith("image/") && bytes.length > IMAGE_BYTES_MAX)
    return forToolsOnly(deps, ref, name, bytes, TOO_LARGE);
  const file = await screened(deps, ref, origin, { bytes, mediaType });
  return typeof file === "string" ? { problem: file } : store(deps, ref, name, file);
}

/** For what no model can be shown. Whether one of the agent's tools can use it is for the model to say. */
async function forToolsOnly(
  deps: StepDeps,
  ref: SessionRef,
  name: string,
  bytes: Buffer,
  problem?: string,
): Promise<Taken> {
  if (deps.agent.tools.length === 0) return { problem: problem ?? UNREADABLE };
  const file = await putFile(deps.ports, ref, { name, bytes, type: await typeOfBytes(name, bytes) });
  if (problem !== undefined) return { file, problem };
  const text = `[Attached: ${name}, of ${count(bytes.length, "byte")}. You cannot read its kind. If no tool can, say so.]`;
  return { file, part: { kind: "text", text } };
}

/** A name is the sender's words too. It is empty if `onMessage` does not let it through. */
async function screenedName(deps: StepDeps, ref: SessionRef, origin: Origin, name: string): Promise<string> {
  if (!deps.agent.masksMessages) return name;
  const result = await (await loadHooks()).screenFile(hookScope(deps, ref, origin), name);
  return "text" in result ? result.text : "";
}

export async function store(
  { ports }: StepDeps,
  ref: SessionRef,
  given: string,
  { bytes, mediaType }: File,
): Promise<{ file: StoredFile; part: Part }> {
  const isImage = mediaType.startsWith("image/");
  const name = isImage && !hasExtension(given) ? `${given}.${mediaType.slice("image/".length)}` : given;
  const file = await putFile(ports, ref, { name, bytes, type: await typeOfBytes(name, bytes) });
  const { blob } = file;
  return { file, part: isImage ? { kind: "image", mediaType, blob } : { kind: "file", name, mediaType, blob } };
}

/** Platforms make a file of a long paste, so one of plain text is stored only as `onMessage` leaves it. */
export async function screened(deps: StepDeps, ref: SessionRef, origin: Origin, file: File): Promise<File | string> {
  if (!deps.agent.masksMessages || !file.mediaType.startsWith("text/")) return file;
  const { screenFile } = await loadHooks();
  const { text } = await decodeDocument(file.bytes);
  const result = await screenFile(hookScope(deps, ref, origin), text);
  if ("problem" in result) return result.problem;
  return result.text === text ? file : { ...file, bytes: Buffer.from(result.text) };
}

/** For what looks binary by its bytes, as UTF-16 with no byte order mark does, and an export that is padded with NULs. */
async function documentTypeOf(bytes: Buffer): Promise<string | undefined> {
  if (isOffice(bytes)) return OFFICE_TYPE;
  const { text, guess } = await decodeDocument(bytes.subarray(0, SAMPLE_BYTES));
  const unpadded = guess?.startsWith("UTF-16") ? text : text.replaceAll("\0", "");
  // Almost any bytes can be read as UTF-16, so there must be some sign of words.
  const isWords = /[\n ]/.test(text) && unpadded.length >= text.length * 0.9 && isText(unpadded);
  return isWords ? "text/plain" : undefined;
}
