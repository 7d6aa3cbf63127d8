import { createHash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { type Agent, toolsOf } from "../../shared/agent/define-agent.ts";
import { FIND_TOOLS } from "../../shared/agent/find-tools.ts";
import { checkModel, type ModelConfig, type ModelOptions } from "../../shared/agent/model-options.ts";
import { aTimeZone } from "../../shared/agent/people.ts";
import { READ_RESULT } from "../../shared/agent/read-result.ts";
import type { JsonSchema } from "../../shared/agent/schema.ts";
import { secret } from "../../shared/agent/secret.ts";
import { codeOf, messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { recordOf } from "../../shared/base/fields.ts";
import { decodeText } from "../../shared/base/text/decode.ts";
import { parseFiles } from "../../shared/runtime/http/enclosures.ts";
import type { Enclosure } from "../../shared/storage/queue/messages.ts";
import type { Checks, Stub, WrittenCase, WrittenSuite } from "./format.ts";
import { type Path, parseSuite, type Refuse, unknownName } from "./parse.ts";

/** With what the file says for all cases filled in. */
export interface Case extends Pick<WrittenCase, "name" | "approvals"> {
  repeats: number;
  person: NonNullable<WrittenCase["person"]>;
  messages: { text: string; files: Enclosure[] }[];
  stubs: Record<string, Stub[]>;
  real: string[];
  expect: Checks;
  /** Changes with anything that could change its pass rate. */
  digest: string;
}

export interface Suite {
  cases: Case[];
  threshold: number;
  maxTokens: number;
  judge: ModelConfig;
}

/** The fewest at which a case that went from always passing to never is clearly more than noise. */
const REPEATS = 5;
const TOKENS_MAX = 2_000_000;
const FILE_BYTES_MAX = 16 * 1024 * 1024;

/** In a list of calls, it stands for any tool. */
export const ANY_TOOL = "*";

/** Undefined if there is no such file. */
export async function readCaseFile(file: string): Promise<string | undefined> {
  try {
    return await decodeText(await readSmall(file));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw new WakeloopError("E_EVAL_FILE", `${file} cannot be read (${messageOf(error)}). Name a file of cases.`);
  }
}

/** Everything that can be wrong with a file is found here, before a token is spent. */
export async function loadSuite(text: string, file: string, agent: Agent): Promise<Suite> {
  const { written, refuse } = parseSuite(text, file);
  checkShared(agent, written, [], refuse);
  const [cases, names] = [[] as Case[], new Set<string>()];
  for (const [index, given] of written.cases.entries()) {
    const path = ["cases", index];
    if (names.has(given.name)) refuse([...path, "name"], `two cases are named "${given.name}". Rename one.`);
    names.add(given.name);
    checkShared(agent, given, path, refuse);
    checkExpected(agent, given.expect, [...path, "expect"], refuse);
    const messages: Case["messages"] = [];
    for (const [at, { text, files }] of (
      given.messages ?? [{ text: given.message ?? "", files: given.files }]
    ).entries()) {
      const enclosed = await enclose(dirname(file), files).catch((error: unknown) =>
        refuse(
          [...path, "messages", at, "files"],
          `a file cannot be attached (${messageOf(error)}). Paths start at this file's folder.`,
        ),
      );
      messages.push({ text, files: enclosed });
    }
    // A case's own word on a tool counts for more than the file's.
    const inherited = Object.entries(written.stubs ?? {}).filter(([name]) => !given.real?.includes(name));
    const substance = {
      person: given.person ?? written.person ?? {},
      messages,
      stubs: { ...Object.fromEntries(inherited), ...given.stubs },
      real: [...(written.real ?? []), ...(given.real ?? [])],
      approvals: given.approvals ?? written.approvals,
      expect: given.expect,
    };
    const digest = createHash("sha256").update(JSON.stringify(substance)).digest("hex").slice(0, 16);
    cases.push({ name: given.name, repeats: given.repeats ?? written.repeats ?? REPEATS, ...substance, digest });
  }
  const { threshold = 1, maxTokens = TOKENS_MAX } = written;
  try {
    return { cases, threshold, maxTokens, judge: judgeOf(agent, written.judge) };
  } catch (error) {
    return refuse(["judge"], messageOf(error).replace(/^E_\w+: /, ""));
  }
}

async function readSmall(file: string): Promise<Buffer> {
  if ((await stat(file)).size > FILE_BYTES_MAX) throw new Error(`${basename(file)} is over 16 MB`);
  return readFile(file);
}

async function enclose(folder: string, paths: readonly string[] = []): Promise<Enclosure[]> {
  const read = paths.map(async (path) => ({
    name: basename(path),
    data: (await readSmall(resolve(folder, path))).toString("base64"),
  }));
  return parseFiles(await Promise.all(read));
}

function judgeOf({ model }: Agent, given: WrittenSuite["judge"]): ModelConfig {
  // The agent's extra fields may be tools or a format, which are not for a judge.
  if (given === undefined) return { ...model, extraBody: undefined };
  const { keyName, ...rest } = given;
  const { provider, baseUrl, apiKey } = model;
  const place = given.provider || given.baseUrl ? {} : { provider, baseUrl, apiKey };
  const options = { ...place, ...rest, ...(keyName && { apiKey: secret(keyName) }) };
  return checkModel("judge", options as ModelOptions, [], "the file");
}

function checkShared(agent: Agent, given: WrittenCase | WrittenSuite, path: Path, refuse: Refuse): void {
  const tools = toolsOf(agent).map(({ name, parameters }) => ({ name, parameters: parameters.json }));
  for (const [index, tool] of (given.real ?? []).entries())
    checkCall(tools, { tool }, [...path, "real", index], refuse);
  for (const [tool, stubs] of Object.entries(given.stubs ?? {})) {
    for (const [index, { input }] of stubs.entries())
      checkCall(tools, { tool, input }, [...path, "stubs", tool, index], refuse);
  }
  const { id = "", timezone } = given.person ?? {};
  // Any other name is a stranger's, so a slip would take away the person's claims in silence.
  const plain = (name: string): string => name.normalize("NFKC").toLowerCase().replace(/[ .]/g, "");
  const meant = Object.keys(agent.people).find((name) => plain(name) === plain(id));
  if (meant !== undefined && !Object.hasOwn(agent.people, id))
    refuse([...path, "person"], `"${id}" is nearly "${meant}" of the agent's people. Write that, or another name.`);
  if (timezone !== undefined && !aTimeZone.test(timezone))
    refuse([...path, "person", "timezone"], `"timezone" must be ${aTimeZone.expected}.`);
}

function checkExpected(agent: Agent, checks: Checks, path: Path, refuse: Refuse): void {
  const own = toolsOf(agent).map(({ name, parameters }) => ({ name, parameters: parameters.json }));
  const tools = [...own, READ_RESULT, FIND_TOOLS, { name: ANY_TOOL, parameters: {} }];
  for (const key of ["calls", "callsInAnyOrder", "neverCalls"] as const)
    for (const [index, call] of (checks[key] ?? []).entries()) checkCall(tools, call, [...path, key, index], refuse);
  if (checks.output === undefined) return;
  if (agent.output === undefined)
    refuse([...path, "output"], 'the agent has no "output". Check its text, as with contains.');
  checkFields(agent.output.json, checks.output, [...path, "output"], refuse);
}

function checkCall(
  tools: readonly { name: string; parameters: JsonSchema }[],
  { tool, input }: { tool: string; input?: unknown },
  path: Path,
  refuse: Refuse,
): void {
  const [known, ...namesakes] = tools.filter(({ name }) => name === tool);
  if (known === undefined)
    refuse(
      path,
      `${unknownName(
        "tool",
        tool,
        tools.map(({ name }) => name),
      )}.`,
    );
  if (input !== undefined && namesakes.length === 0) checkFields(known.parameters, input, [...path, "input"], refuse);
}

/** A pattern that nothing can match would make `neverCalls` pass for ever. */
function checkFields(schema: JsonSchema, value: unknown, path: Path, refuse: Refuse): void {
  const kind = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const kinds = [schema.type ?? kind].flat().map((type) => (type === "integer" ? "number" : type));
  if (!kinds.includes(kind)) {
    const hint = kinds.includes("string") ? "Put quotes round it" : "Write it as one";
    refuse(path, `"${String(path.at(-1))}" is of type ${kind} here, and ${kinds.join(" or ")} in the agent. ${hint}.`);
  }
  const choices = Array.isArray(schema.enum) ? schema.enum : "const" in schema ? [schema.const] : undefined;
  if (typeof value !== "object" && choices?.includes(value) === false)
    refuse(path, `${unknownName("value", String(value), choices.map(String))}.`);
  if (Array.isArray(value))
    for (const [index, item] of value.entries()) checkFields(recordOf(schema.items), item, [...path, index], refuse);
  if (kind !== "object" || schema.properties === undefined) return;
  const properties = recordOf(schema.properties);
  for (const [key, field] of Object.entries(recordOf(value))) {
    if (Object.hasOwn(properties, key)) checkFields(recordOf(properties[key]), field, [...path, key], refuse);
    else if (!schema.additionalProperties)
      refuse([...path, key], `${unknownName("field", key, Object.keys(properties))}.`);
  }
}
