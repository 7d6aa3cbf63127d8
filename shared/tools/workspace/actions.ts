import { existsSync } from "node:fs";
import { count } from "../../base/text/cut.ts";
import type { ToolContext } from "../../index.ts";
import { list, search, view } from "./browse.ts";
import { run } from "./commands.ts";
import { type Edited, insert, replace, withEndsOf } from "./edits.ts";
import { NEW_FILE } from "./encoding.ts";
import { linesOf, readText, textOf } from "./files.ts";
import { rewrite, undo } from "./history.ts";
import { keep, latestIn } from "./latest.ts";
import { describeFindings, findProblems, serversOf } from "./problems.ts";
import { type Place, Root } from "./root.ts";
import { takeSnapshot } from "./snapshot.ts";
import type { Input, WorkspaceOptions } from "./workspace.ts";

/** `place` is the file whose problems are to be reported. */
interface Done {
  text?: string;
  place?: Place;
}

const CONTEXT_LINES = 2;
const ECHO_LINES_MAX = 20;

export async function act(options: WorkspaceOptions, input: Input, ctx: ToolContext): Promise<string> {
  const root = new Root(options.root, options.hidden ?? [], ctx.signal);
  const { text, place } = await perform(root, options, input, ctx);
  const isChecked = place !== undefined && serversOf(options, place.name).length > 0 && existsSync(place.file);
  const report = isChecked ? describeFindings(place, await findProblems(root, options, place)) : undefined;
  await refresh(root, options, ctx, isChecked ? [place.name] : []);
  return [text, report].filter(Boolean).join("\n");
}

export function prepare(options: WorkspaceOptions, ctx: ToolContext): Promise<void> {
  return refresh(new Root(options.root, options.hidden ?? [], ctx.signal), options, ctx, []);
}

async function refresh(
  root: Root,
  options: WorkspaceOptions,
  { state }: ToolContext,
  checked: string[],
): Promise<void> {
  keep(state, await takeSnapshot(root, options, [...checked, ...(latestIn(state)?.watched ?? [])]));
}

async function perform(root: Root, options: WorkspaceOptions, input: Input, ctx: ToolContext): Promise<Done> {
  // Some models fill every argument, with "" or 0 for those that they do not mean.
  const [folder, glob] = [input.path || ".", input.glob || undefined];
  switch (input.action) {
    case "list":
      return { text: await list(root, root.locate(folder), glob) };
    case "search":
      return { text: await search(root, root.locate(folder), need(input, "pattern"), glob) };
    case "view": {
      const text = await readText(root.locate(need(input, "path")));
      return { text: view(text, input.line || undefined, input.end_line || undefined) };
    }
    case "run":
      return { text: await run(root, need(input, "command"), options) };
    case "diagnostics": {
      const place = root.locate(need(input, "path"));
      await readText(place);
      if (serversOf(options, place.name).length > 0) return { place };
      throw new Error(`No language server is set up for ${place.name}. The agent's "languageServers" can name one.`);
    }
    default: {
      const place = await root.locateForWriting(need(input, "path"));
      return { text: await change(place, input, ctx), place };
    }
  }
}

async function change(place: Place, input: Input, ctx: ToolContext): Promise<string> {
  if (input.action === "undo") return undo(place, ctx);
  const text = need(input, "text").toWellFormed();
  if (text.includes("\0"))
    throw new Error('"text" holds a NUL character, which would make the file binary. Escape it.');
  let report = "";
  const isChanged = await rewrite(place, ctx, async (before) => {
    const isWhole = input.action === "create";
    const file = isWhole && before === undefined ? NEW_FILE : await textOf(place, before);
    if (isWhole) {
      report = `${before ? "Overwrote" : "Created"} ${place.name}, with ${count(linesOf(text).length, "line")}.`;
      return file.encode(withEndsOf(file.text, text));
    }
    const edited =
      input.action === "insert"
        ? insert(file.text, need(input, "line"), text)
        : replace(file.text, need(input, "old_text").toWellFormed(), text);
    report = `Edited ${place.name}:\n${echo(edited)}`;
    return file.encode(edited.text);
  });
  return isChanged ? report : `${place.name} already reads so, and was left alone.`;
}

function echo({ text, first, last }: Edited): string {
  const from = Math.max(1, first - CONTEXT_LINES);
  return view(text, from, Math.min(last + CONTEXT_LINES, from + ECHO_LINES_MAX));
}

function need<Name extends keyof Input>(input: Input, name: Name): NonNullable<Input[Name]> {
  const value = input[name];
  if (value !== undefined && value !== null && (value !== "" || name === "text")) return value;
  throw new Error(`"${input.action}" needs "${name}". Call it again with that.`);
}
