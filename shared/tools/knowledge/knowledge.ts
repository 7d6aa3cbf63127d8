import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { lazy } from "../../base/async.ts";
import { callerFolder } from "../../base/caller.ts";
import { STORE_ONLY_RANKS } from "../../base/hidden.ts";
import * as is from "../../base/options.ts";
import { atBuildTime, defineTool, type Tool, type TurnContext } from "../../index.ts";
import { listSources } from "./folder.ts";
import type { ReadPart } from "./format.ts";

export interface KnowledgeOptions {
  /** Holds the documents, at any depth. A relative path starts from the file that calls `knowledge`. */
  folder: string | URL;
  /** Defaults to `search_knowledge`. A second folder in one agent needs another. */
  name?: string;
  /** What the documents are about, so that the model knows when to search them. */
  description?: string;
  /** Whether a turn has the tool at all, as on `defineTool`. */
  when?(turn: TurnContext): boolean;
}

/** A bundler does not follow a variable, and no function needs the readers. */
const BUILD = "./build.ts";

const ADVICE =
  "It gives the best few passages. Search with the words that the documents would use, in their language, and try " +
  "others if the answer is not there. Cite the page and heading of what you use.";

/** `search_knowledge`, over a folder of Markdown, text, HTML, PDF and Office files that is indexed at build time. */
export function knowledge(options: KnowledgeOptions): Tool<{ query: string }> {
  is.checkOptions("knowledge", options, {
    folder: {
      expected: 'the path of a folder, such as "help"',
      test: (value) => is.someText.test(value) || (value instanceof URL && value.protocol === "file:"),
    },
    name: is.optional(is.someText),
    description: is.optional(is.someText),
    when: is.optional(is.aFunction),
  });
  const { name = "search_knowledge", description = "Search the documents that you answer from.", when } = options;
  const given = options.folder instanceof URL ? fileURLToPath(options.folder) : options.folder;
  const { key, part } = atBuildTime.fromDisk<null, unknown>(
    name,
    (watch) => {
      const folder = resolve(callerFolder(knowledge), given);
      const sources = listSources(folder, watch);
      const parts = async () => ((await import(BUILD)) as typeof import("./build.ts")).buildParts(folder, sources);
      return { index: null, parts };
    },
    null,
  );
  const open = lazy(async () => (await import("./search.ts")).searcher(key, part as ReadPart));
  return defineTool({
    ...{ [STORE_ONLY_RANKS]: true },
    name,
    description: `${description}\n${ADVICE}`,
    input: {
      type: "object",
      properties: { query: { type: "string", description: "A question, or a few keywords." } },
      required: ["query"],
      additionalProperties: false,
    },
    when,
    idempotent: true,
    run: async ({ query }, ctx) => (await open())(String(query), ctx),
  }) as Tool<{ query: string }>;
}
