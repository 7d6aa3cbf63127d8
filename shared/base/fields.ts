import { isRecord } from "./options.ts";

// A provider's reply is trusted for no field to be there, or to have its type.

const DEPTH_MAX = 200;

/** `JSON.parse` takes any depth, but nothing could store such a value or send it back. */
export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (isDeeperThan(DEPTH_MAX, value)) throw new SyntaxError("It is nested too deeply.");
  return value;
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isDeeperThan(depth - 1, inner));
}

export function recordOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

export function listOf(value: unknown): Record<string, unknown>[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

export function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** For a field that is a number from some servers and a string from others. */
export function scalarOf(value: unknown): string {
  return typeof value === "number" ? String(value) : stringOf(value);
}

/** Some servers send arguments as an object, and not as its text. */
export function argumentsOf(value: unknown): string {
  return isRecord(value) ? JSON.stringify(value) : stringOf(value);
}
