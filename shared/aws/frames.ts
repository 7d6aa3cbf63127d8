import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";

const FRAMES_MAX = 8;
const IN_BUNDLE = /(file:\/\/\S+\.mjs):(\d+):(\d+)\)?$/;

const maps = new Map<string, SourceMap | undefined>();

/** Without the message, which a stack begins with and which may itself look like frames. */
export function framesOf({ stack = "", message }: Error): string[] {
  const frames = stack.slice(stack.indexOf(message) + message.length).match(/(?<=^ {4}at ).*/gm) ?? [];
  return frames.slice(0, FRAMES_MAX).map(inSource);
}

/** `--enable-source-maps` would read every map on every cold start, for an error that seldom comes. */
function inSource(frame: string): string {
  const [, url, line, column] = IN_BUNDLE.exec(frame) ?? [];
  if (url === undefined) return frame;
  if (!maps.has(url)) maps.set(url, mapOf(url));
  const origin = maps.get(url)?.findOrigin(Number(line), Number(column)) ?? {};
  if (!("fileName" in origin)) return frame;
  const { fileName, lineNumber, columnNumber } = origin as {
    fileName: string;
    lineNumber: number;
    columnNumber: number;
  };
  return `${fileName.replace(/^(\.\.\/)+/, "")}:${lineNumber}:${columnNumber}`;
}

function mapOf(url: string): SourceMap | undefined {
  try {
    return new SourceMap(JSON.parse(readFileSync(new URL(`${url}.map`), "utf8")));
  } catch {
    return undefined;
  }
}
