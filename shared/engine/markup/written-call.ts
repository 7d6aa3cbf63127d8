import { parseJson } from "../../base/fields.ts";
import { isRecord } from "../../base/options.ts";
import type { ModelCall } from "../model.ts";
import { PREFIX } from "./tags.ts";

const sticky = (source: string): RegExp => new RegExp(source, "iy");

/** What stands around and between calls, and says nothing. */
const WRAPPING = sticky(
  String.raw`[\s,;]+|\`{3}(?:json)?|\[TOOL_CALLS\]|</s>|<[|｜][\w▁]+[|｜]>|</?${PREFIX}(?:tool_?calls?|tool_use|function_calls?)>`,
);
const ELEMENT = sticky(`<${PREFIX}(?:invoke name=|function=)["']?([\\w.-]+)["']?>\\s*`);
const ELEMENT_END = sticky(String.raw`\s*</${PREFIX}(?:invoke|function)>`);
const PARAMETER = sticky(
  String.raw`\s*<${PREFIX}parameter(?: name)?=["']?(?<key>[^"'<>]+)["']?(?: string="(?<isString>true|false)")?>(?<value>[^]*?)</${PREFIX}parameter>`,
);
/** As DeepSeek, Kimi, Mistral and GLM write it, with all that comes before the arguments. */
const NAME = sticky(
  String.raw`(?:function<[|｜]tool[_▁]sep[|｜]>)?([\w.-]+)(?::\d+)?(?:\[CALL_ID\]\w+)?\s*(?:\[ARGS\]|<[|｜]tool[_▁](?:sep|call_argument_begin)[|｜]>|\`{3}(?:json)?)?\s*`,
);
const KEY_VALUE = sticky(String.raw`\s*<arg_key>(?<key>[^<>]+)</arg_key>\s*<arg_value>(?<value>[^]*?)</arg_value>`);
const KEY_VALUE_END = sticky(String.raw`\s*</tool_call>`);

/** The calls in a block that a model wrote as text. There are none unless every character of it is understood. */
export function callsWrittenIn(block: string): ModelCall[] {
  const [reader, calls] = [new Reader(block), [] as ModelCall[]];
  try {
    while (!reader.isDone) if (!reader.take(WRAPPING)) for (const call of nextCalls(reader)) calls.push(call);
    return calls;
  } catch (error) {
    if (error instanceof SyntaxError) return [];
    throw error;
  }
}

function nextCalls(reader: Reader): ModelCall[] {
  if (reader.isAtJson) return [reader.json()].flat().map(fromJson);
  const element = reader.take(ELEMENT);
  const [, name] = element ?? reader.need(NAME);
  const isJson = reader.isAtJson;
  const input = isJson ? reader.json() : fieldsOf(reader, element ? PARAMETER : KEY_VALUE);
  if (element || !isJson) reader.need(element ? ELEMENT_END : KEY_VALUE_END);
  return [toCall(name, input)];
}

/** Such a value has no type. It is left as text, which the tool's schema mends where it wants something else. */
function fieldsOf(reader: Reader, field: RegExp): Record<string, unknown> {
  const fields = new Map<string, unknown>();
  for (let match = reader.take(field); match; match = reader.take(field)) {
    const { key = "", value = "", isString } = match.groups ?? {};
    if (fields.has(key)) throw new SyntaxError("An argument is given twice.");
    // Qwen puts each value on lines of its own.
    fields.set(key, isString === "false" ? parseJson(value) : value.replace(/^\n([\s\S]*)\n$/, "$1"));
  }
  return Object.fromEntries(fields);
}

function fromJson(value: unknown): ModelCall {
  if (!isRecord(value)) throw new SyntaxError("A call is an object.");
  if (isRecord(value.function)) return fromJson(value.function);
  const { name, tool_name, type: _type, id: _id, tool_call_id: _callId, ...rest } = value;
  const [[key, input] = ["arguments", {}], ...others] = Object.entries(rest);
  if (others.length > 0 || !["arguments", "parameters", "args", "input"].includes(key))
    throw new SyntaxError("Its arguments are not in one known field.");
  return toCall(name ?? tool_name, typeof input === "string" ? parseJson(input) : input);
}

function toCall(tool: unknown, input: unknown): ModelCall {
  if (typeof tool !== "string" || !isRecord(input)) throw new SyntaxError("A call has a name and arguments.");
  return { providerId: "", tool, arguments: JSON.stringify(input) };
}

class Reader {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  get isDone(): boolean {
    return this.#at >= this.#text.length;
  }

  get isAtJson(): boolean {
    return /[{[]/.test(this.#text.charAt(this.#at));
  }

  take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text);
    if (match) this.#at = pattern.lastIndex;
    return match;
  }

  need(pattern: RegExp): RegExpExecArray {
    const match = this.take(pattern);
    if (!match) throw new SyntaxError("It is in no known form.");
    return match;
  }

  /** The object or list that begins here. */
  json(): unknown {
    const from = this.#at;
    let [depth, isInString] = [0, false];
    do {
      const char = this.#text[this.#at++];
      if (char === '"') isInString = !isInString;
      else if (isInString) this.#at += char === "\\" ? 1 : 0;
      else if (char === "{" || char === "[") depth += 1;
      else if (char === "}" || char === "]") depth -= 1;
    } while (depth > 0 && !this.isDone);
    return parseJson(this.#text.slice(from, this.#at));
  }
}
