import * as z from "zod";
import { BUILT_IN_GUARD, READS_OUTSIDE } from "../../base/hidden.ts";
import * as is from "../../base/options.ts";
import { defineTool, type Tool } from "../../index.ts";
import { latestIn } from "./latest.ts";

const WORD = /(?:[^\s"'|&;<>`$\0]|"[^"\0]*"|'[^'\0]*')+/g;
const QUOTED = /"([^"]*)"|'([^']*)'/g;

export interface LanguageServerOptions {
  /** A program on the PATH, or a path from the root. It must speak LSP on stdio. */
  command: string;
  args?: readonly string[];
  /** As in `[".ts", ".tsx"]`. */
  extensions: readonly string[];
  initializationOptions?: Readonly<Record<string, unknown>>;
  /** How long a call waits for diagnostics. Defaults to 20. */
  timeoutSeconds?: number;
}

export interface WorkspaceOptions {
  /** Relative to the working directory. */
  root: string;
  /** Defaults to "workspace". */
  name?: string;
  /** Each runs exactly as written. One that ends in ` *` also takes paths and words, but no options. */
  commands?: readonly string[];
  /** Defaults to 120. */
  commandTimeoutSeconds?: number;
  /** Variables for commands and language servers, which inherit only the likes of PATH and HOME. */
  env?: Readonly<Record<string, string>>;
  languageServers?: readonly LanguageServerOptions[];
  /** More names that can be neither read nor written, as `"*.sqlite"`. `"!.env.test"` uncovers one. */
  hidden?: readonly string[];
  /** Defaults to "changes": edits, undo and commands ask. */
  approval?: "changes" | "always" | "after-untrusted" | "never" | ((input: Input) => boolean | Promise<boolean>);
  /** With "after-untrusted", the arguments that outside content must not choose. Defaults to `["path", "command"]`. */
  guard?: readonly string[];
  approvers?: readonly string[];
  runOn?: string;
}

const READS = ["list", "search", "view", "diagnostics"] as const;
const CHANGES = ["create", "replace", "insert", "undo", "run"] as const;

const text = (description: string): z.ZodOptional<z.ZodNullable<z.ZodString>> =>
  z.string().nullish().describe(description);

const Input = z.object({
  action: z.enum([...READS, ...CHANGES]),
  path: text("A file, from the root. For list and search, a folder too, by default the root."),
  pattern: text("search: a JavaScript regular expression, tried on each line. With no capitals it ignores case."),
  glob: text('list, search: only such files, as "*.{ts,tsx}" or "src/**/index.ts".'),
  old_text: text("replace: the exact text, which must occur once. Leave out view's line numbers."),
  text: text("create: the whole file. replace: the new text. insert: the new lines."),
  line: z.int().min(0).nullish().describe("view: the first line. insert: the line to put the text after, or 0."),
  end_line: z.int().min(0).nullish().describe("view: the last line."),
  command: text("run: one of the allowed commands."),
});
export type Input = z.infer<typeof Input>;

export const SECONDS_DEFAULT = { command: 120, diagnostics: 20 };

/** An editor for one folder: files, commands and diagnostics. It is one tool, so that all share one snapshot. */
export function workspace(options: WorkspaceOptions): Tool<Input> {
  check(options);
  const { name = "workspace", commands = [], approval = "changes", approvers, runOn } = options;
  const waits = (options.languageServers ?? []).map((server) => server.timeoutSeconds ?? SECONDS_DEFAULT.diagnostics);
  const isChange = ({ action }: Input): boolean => CHANGES.some((change) => change === action);

  return defineTool({
    name,
    description:
      "Work on the files of a project: list, search, view, create (or overwrite), replace, insert, " +
      "undo (your last edit of a file), diagnostics (a file's errors) and run. An edit reports the file's errors. " +
      (commands.length === 0
        ? "No commands are allowed."
        : `run has no shell, and takes only these, where * stands for paths: ${JSON.stringify(commands)}.`),
    input: Input,
    runOn,
    localOnly: "works on a folder of your own machine",
    approval: approval === "never" ? undefined : approval === "changes" ? isChange : approval,
    guard: options.guard ?? (approval === "after-untrusted" ? ["path", "command"] : undefined),
    ...{ [BUILT_IN_GUARD]: "text", [READS_OUTSIDE]: true },
    approvers,
    // The waits inside end first, so that an edit or a command's output is still reported.
    timeoutSeconds: Math.max(options.commandTimeoutSeconds ?? SECONDS_DEFAULT.command, ...waits) + 60,
    cache: { maxSize: 200, ttlSeconds: 7 * 24 * 60 * 60 },
    run: async (input, ctx) => (await import("./actions.ts")).act(options, input, ctx),
    prepare: async (ctx) => (await import("./actions.ts")).prepare(options, ctx),
    promptPosition: "before-input",
    formatPrompt: ({ state }) => {
      const snapshot = latestIn(state);
      return snapshot && `The ${name} tool's folder now:\n${snapshot.text}`;
    },
  });
}

function check(options: WorkspaceOptions): void {
  const aPolicy = is.oneOf("changes", "always", "after-untrusted", "never");
  const isCommand = (value: unknown): boolean => typeof value === "string" && /^[^*]/.test(wordsOf(value)?.[0] ?? "");
  is.checkOptions("workspace", options, {
    root: is.someText,
    name: is.optional(is.someText),
    commands: is.optional(is.listOf(isCommand, 'a list of commands that need no shell, such as ["npm test"]')),
    commandTimeoutSeconds: is.optional(is.positiveNumber(780)),
    env: is.optional(is.recordOf(is.aString.test, 'an object of strings, such as { CI: "1" }')),
    languageServers: is.optional(is.listOf(is.isRecord, "a list of { command, args, extensions }")),
    hidden: is.optional(is.listOf(is.someText.test, 'a list of patterns, such as ["*.sqlite"]')),
    approval: is.optional({
      expected: `${aPolicy.expected}, or a function of the arguments`,
      test: (value) => aPolicy.test(value) || is.aFunction.test(value),
    }),
    guard: is.optional(is.listOf(is.someText.test, 'a list of its arguments, such as ["path", "command", "text"]')),
    approvers: is.optional(is.listOf(is.someText.test, 'a list of names, such as ["ana"]')),
    runOn: is.optional(is.someText),
  });
  for (const server of options.languageServers ?? []) {
    is.checkOptions("workspace, languageServers", server, {
      command: is.someText,
      args: is.optional(is.listOf(is.aString.test, 'a list of strings, such as ["--stdio"]')),
      extensions: is.listOf(is.matching(/^\.\S+$/, "").test, 'a list such as [".ts", ".tsx"]'),
      initializationOptions: is.optional(is.anObject),
      timeoutSeconds: is.optional(is.positiveNumber(780)),
    });
  }
}

/** A command's words, with quotes to group them. Nothing if a quote is open, or if it is meant for a shell. */
export function wordsOf(command: string): string[] | undefined {
  if (command.replace(WORD, "").trim() !== "") return undefined;
  return (command.match(WORD) ?? []).map((word) => word.replace(QUOTED, "$1$2"));
}
