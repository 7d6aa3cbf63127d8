import { pointerTo } from "../../agent/read-result.ts";
import { abridge, count } from "../../base/text/cut.ts";
import type { TurnConfig } from "../config.ts";
import { imagesOf, type Message, textOf } from "../input.ts";
import { type AnsweredCall, imagesIn, type PromptImage, type PromptMessage } from "../model.ts";
import { type Call, type Entry, modelsCalls } from "../state.ts";
import { type Detail, guidance, type Stretch, userMessage } from "./layout.ts";

const NO_OUTPUT = "(The call finished and gave no output.)";
const DROPPED = "(This result no longer fits in the prompt.)";
/** A result or arguments shorter than this save nothing by being dropped. */
const DROP_CHARS_MIN = 200;

export function toMessage(config: TurnConfig, entry: Entry, detail: Detail): PromptMessage {
  const message = wholeMessage(config, entry, detail);
  return detail === "dropped" ? withLatestImages(message, 0) : message;
}

function wholeMessage(config: TurnConfig, entry: Entry, detail: Detail): PromptMessage {
  switch (entry.role) {
    case "user": {
      const [context, images] = [config.contextOf(entry.message), imagesOf(entry.message)];
      const text = headingOf(entry.message) + textOf(entry.message) + namesOf(config, entry.message);
      const message = { role: "user" as const, ...(context && { context }), text };
      if (images.length === 0) return message;
      return { ...message, text: text || (detail === "dropped" ? "" : "(See the image.)"), images };
    }
    case "assistant":
      return { ...entry, calls: modelsCalls(entry).map((call) => toAnswered(call, detail)) };
    case "report":
      return { ...userMessage(reportText(entry, detail)).message, ...imagesFrom(entry.calls) };
  }
}

/** The names of the files that its words do not name, which only a tool has a use for. */
function namesOf({ allTools }: TurnConfig, message: Message): string {
  const { files = [], errand } = message;
  const shown = new Set(imagesOf(message).map(({ blob }) => blob));
  const names = files.flatMap(({ name, blob }) => (errand || shown.has(blob) ? JSON.stringify(name) : []));
  return allTools.length === 0 || names.length === 0 ? "" : `\n[Among the session's files: ${names.join(", ")}]`;
}

function imagesFrom(calls: readonly Call[]): { images?: PromptImage[] } {
  const images = calls.flatMap((call) => (call.state === "settled" && call.result.pictures) || []);
  return images.length === 0 ? {} : { images };
}

export function reportText({ request, calls }: Extract<Entry, { role: "report" }>, detail: Detail): Stretch[] {
  return modelsCalls({ calls }).flatMap((call, index) => {
    const gap = index === 0 ? "" : "\n\n";
    // The call itself was answered "started" long ago, and a provider takes one result for each call.
    const heading =
      request === undefined
        ? ""
        : `[Your background call ${call.tool} ${abridge(call.arguments, 100)} has ended. Its result:]\n`;
    return [
      guidance(gap + heading),
      { source: "tool-result", tool: call.tool, callId: call.id, text: resultText(call, detail) },
    ];
  });
}

function headingOf({ from, replyTo, sender, errand }: Message): string {
  if (errand?.kind === "task") return "";
  if (errand?.kind === "reply") return "[What a human colleague, who had taken over from you, answered the person]\n";
  if (from !== undefined) return `[Sent by a tool in the session ${from}]\n`;
  // Anyone can take any name, so it is quoted, and the id stands beside it.
  return replyTo?.isGroup ? `[From ${sender.name ? `${JSON.stringify(sender.name)}, ` : ""}${sender.id}]\n` : "";
}

/** For a prompt's messages, taken from the last to the first. It keeps the latest `most` images among them all. */
export function withinImages(most: number): (message: PromptMessage) => PromptMessage {
  let room = most;
  return (given) => {
    const message = withLatestImages(given, room);
    room -= imagesIn(message).length;
    return message;
  };
}

/** Leaves out all but the last `room` of a message's images, and says so. */
export function withLatestImages(message: PromptMessage, room: number): PromptMessage {
  let excess = imagesIn(message).length - room;
  if (excess <= 0) return message;
  const cut = (what: string, text: string, all: PromptImage[] = []): [string, { images?: PromptImage[] }] => {
    const images = all.slice(Math.max(0, excess));
    excess -= all.length;
    const gone = all.length - images.length;
    const lost = images.length === 0 ? "an image" : `${count(gone, "more image")} before these`;
    const told = gone === 0 ? text : `${text}\n[This ${what} had ${lost}, which you are not shown.]`.trim();
    return [told, images.length === 0 ? {} : { images }];
  };
  if (message.role === "user") {
    const { images, ...rest } = message;
    const [text, shown] = cut("message", message.text, images);
    return { ...rest, text, ...shown };
  }
  const calls = message.calls.map(({ images, ...call }) => {
    const [result, shown] = cut("result", call.result, images);
    return { ...call, result, ...shown };
  });
  return { ...message, calls };
}

function toAnswered(call: Call, detail: Detail): AnsweredCall {
  const { id, providerId, tool, arguments: args, opaque } = call;
  const isDropped = detail === "dropped" && args.length > DROP_CHARS_MIN;
  const shown = isDropped ? JSON.stringify({ "abridged to fit": abridge(args, DROP_CHARS_MIN / 8) }) : args;
  return { id, providerId, tool, arguments: shown, opaque, result: resultText(call, detail), ...imagesFrom([call]) };
}

/** Never empty, which providers refuse. Whenever some of the output is not shown, it says where to find it. */
function resultText(call: Call, detail: Detail): string {
  if (call.state !== "settled") return NO_OUTPUT;
  const { passages, stored } = call.result;
  const join = (texts: string[]): string => texts.filter((text) => text.trim() !== "").join("\n\n");
  const whole = join(passages.map(({ text }) => text));
  const collapsed = detail === "whole" ? whole : join(passages.map(({ text, summary }) => summary ?? text));
  const shown = detail === "dropped" && collapsed.length > DROP_CHARS_MIN ? DROPPED : collapsed;
  const isPartial = stored === "in-part" || (stored === "in-full" && shown !== whole);
  // The pointer goes first, so that a tool's closing instruction stays the last word.
  return join(isPartial ? [pointerTo(call.id), shown] : [shown]) || NO_OUTPUT;
}
