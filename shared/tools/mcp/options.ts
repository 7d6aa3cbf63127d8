import * as is from "../../base/options.ts";
import type { Secret, TurnContext } from "../../index.ts";

type Setting = string | Secret;

interface CommonOptions {
  /** Begins the name of each of its tools. */
  name: string;
  /** The only tools to offer, by the server's names for them. */
  only?: readonly string[];
  except?: readonly string[];
  /** Its tools stay out of the prompt until `find_tools` has found them. */
  deferred?: boolean;
  /** Whether a turn has a tool at all, as on `defineTool`. It also gets the server's name for the tool. */
  when?(turn: TurnContext, tool: string): boolean;
  /** Defaults to "after-untrusted", whatever the server says of a tool. A function also gets the server's name for it. */
  approval?:
    | "always"
    | "after-untrusted"
    | "never"
    | ((input: Record<string, unknown>, tool: string) => boolean | Promise<boolean>);
  /** As on `defineTool`, for each tool by the server's name for it: `{ send_mail: ["to"] }`. */
  guard?: Readonly<Record<string, readonly string[]>>;
  /** Believe the server when it marks a tool read-only or idempotent, and so run it again after a crash. */
  trustHints?: boolean;
  /** One connection for everybody, where each person would otherwise have their own. */
  shared?: boolean;
  /** For each call. Defaults to 60. */
  timeoutSeconds?: number;
  runOn?: string;
}

interface HttpOptions extends CommonOptions {
  /** The server's Streamable HTTP endpoint. */
  url: Setting;
  /** Sent as `Authorization: Bearer …`. */
  token?: Secret;
  headers?: Readonly<Record<string, Setting>>;
}

interface StdioOptions extends CommonOptions {
  /** Started with no shell. */
  command: string;
  args?: readonly string[];
  /** All that it gets, beside a few such as PATH and HOME. */
  env?: Readonly<Record<string, Setting>>;
  cwd?: string;
}

export type McpOptions = HttpOptions | StdioOptions;

/** The values of secrets, by name. */
export type Revealed = Readonly<Record<string, string>>;

/** Hiding a shorter value would mangle ordinary words. */
const HIDDEN_CHARS_MIN = 8;
/** A shorter part of an address is more likely a word than a key. */
const URL_KEY_CHARS_MIN = 16;

export function checkMcpOptions(options: McpOptions): void {
  const owner = typeof options?.name === "string" ? ownerOf(options) : "mcp";
  if (!is.isRecord(options) || "url" in options === "command" in options) {
    if (is.isRecord(options)) is.checkNames(owner, options, Object.keys({ ...HTTP_RULES, ...STDIO_RULES }));
    throw is.badOption(owner, 'it takes either "url" or "command", as in mcp({ name: "docs", url: "https://…" }).');
  }
  if (!("url" in options)) {
    is.checkOptions(owner, options, STDIO_RULES);
    return;
  }
  is.checkOptions(owner, options, HTTP_RULES);
  const [, authorization] = Object.entries(options.headers ?? {}).find(([name]) => /^authorization$/i.test(name)) ?? [];
  if (typeof authorization === "string") {
    throw is.badOption(owner, 'an Authorization header in plain text would be bundled. Use token: secret("NAME").');
  }
  if (authorization && options.token) {
    throw is.badOption(owner, 'it has both "token" and an Authorization header. Remove one.');
  }
}

export function ownerOf({ name }: McpOptions): string {
  return `MCP server "${name}"`;
}

export function secretsIn(options: McpOptions): Record<string, Secret> {
  const settings =
    "url" in options
      ? [options.url, options.token, ...Object.values(options.headers ?? {})]
      : Object.values(options.env ?? {});
  return Object.fromEntries(settings.filter(isSecret).map((secret) => [secret.secretName, secret]));
}

export function reveal(setting: Setting, secrets: Revealed): string {
  return typeof setting === "string" ? setting : (secrets[setting.secretName] ?? "");
}

export function revealEach(settings: Readonly<Record<string, Setting>>, secrets: Revealed): Record<string, string> {
  return Object.fromEntries(Object.entries(settings).map(([name, setting]) => [name, reveal(setting, secrets)]));
}

/** A server may repeat what it was given, in a description, a result or an error. */
export function hide(text: string, secrets: Revealed): string {
  return Object.entries(secrets)
    .flatMap(([name, value]) => formsOf(value.trim()).map((form) => ({ name, form })))
    .sort((one, other) => other.form.length - one.form.length)
    .reduce((rest, { name, form }) => rest.replaceAll(form, `[${name}]`), text);
}

/** Whole, and the key alone where it is part of a header or an address. Each also as JSON and a URL would spell it. */
function formsOf(value: string): string[] {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  const parts = url ? `${url.pathname}${url.search}`.split(/[/?&=]/) : [];
  const keys = [url?.password ?? "", ...parts.filter(({ length }) => length >= URL_KEY_CHARS_MIN)];
  return [value, value.replace(/^(Bearer|Basic) +/i, ""), ...keys]
    .filter(({ length }) => length >= HIDDEN_CHARS_MIN)
    .flatMap((form) => [form, JSON.stringify(form).slice(1, -1), encodeURIComponent(form.toWellFormed())]);
}

export function isEndpoint(value: unknown): boolean {
  if (typeof value !== "string" || !URL.canParse(value)) return false;
  const { protocol, username, password } = new URL(value);
  return /^https?:$/.test(protocol) && username + password === "";
}

function isSecret(value: unknown): value is Secret {
  return is.isRecord(value) && typeof value.secretName === "string";
}

const toolNames = is.optional(is.listOf(is.someText.test, 'a list of the server\'s tools, such as ["search"]'));
const settings = is.optional(
  is.recordOf((value) => is.aString.test(value) || isSecret(value), 'an object of strings and secret("NAME")'),
);

const COMMON_RULES: Record<keyof CommonOptions, is.Rule> = {
  // With no "_" in it, the tools of two servers cannot come to share a name.
  name: is.matching(/^[A-Za-z][A-Za-z0-9-]{0,23}$/, 'up to 24 letters, digits and "-", a letter first, such as "docs"'),
  only: toolNames,
  except: toolNames,
  deferred: is.optional(is.aBoolean),
  when: is.optional({
    expected: "a function that is not async, as in ({ person }, tool) => person.owner",
    test: (value) => typeof value === "function" && value.constructor.name === "Function",
  }),
  approval: is.optional({
    expected: '"always", "after-untrusted", "never" or a function of the arguments and the name of the tool',
    test: (value) => is.oneOf("always", "after-untrusted", "never").test(value) || is.aFunction.test(value),
  }),
  guard: is.optional(is.recordOf(Array.isArray, 'an object with a list for each tool, such as { send_mail: ["to"] }')),
  trustHints: is.optional(is.aBoolean),
  shared: is.optional(is.aBoolean),
  timeoutSeconds: is.optional(is.positiveNumber(840)),
  runOn: is.optional(is.someText),
};

const HTTP_RULES: Record<keyof HttpOptions, is.Rule> = {
  ...COMMON_RULES,
  url: {
    expected: 'an http or https address with no password in it, or secret("NAME")',
    test: (value) => isEndpoint(value) || isSecret(value),
  },
  token: is.optional({ expected: 'secret("NAME"), with the value in that variable', test: isSecret }),
  headers: settings,
};

const STDIO_RULES: Record<keyof StdioOptions, is.Rule> = {
  ...COMMON_RULES,
  command: is.someText,
  args: is.optional(is.listOf(is.aString.test, 'a list of strings. A secret("NAME") belongs in "env"')),
  env: settings,
  cwd: is.optional(is.someText),
};
