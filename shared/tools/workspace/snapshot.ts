import { quoted } from "../git/patches.ts";
import { inTime } from "./deadline.ts";
import { readText } from "./files.ts";
import type { Snapshot } from "./latest.ts";
import { findProblems, firstOf, serversOf } from "./problems.ts";
import type { Root } from "./root.ts";
import type { LanguageServerOptions, WorkspaceOptions } from "./workspace.ts";

/** Together well within the 5 s that `prepare` has. */
const STATUS_MS = 1500;
const PROBLEMS_MS = 2000;
const CHECKED_MAX = 10;
const SHOWN_MAX = 20;

/** The branch, the changed files, and the problems of those and of the `watched` ones. Nothing in it is remembered. */
export async function takeSnapshot(root: Root, options: WorkspaceOptions, watched: string[]): Promise<Snapshot> {
  const atMs = Date.now();
  const status = await inTime(STATUS_MS, root.signal, (signal) => statusOf(root, signal));
  const { lines, changed } = status ?? { lines: ["git status is slow, so the changes are not known."], changed: [] };
  const names = [...new Set([...watched, ...changed])].filter((name) => serversOf(options, name).length > 0);

  const found = new Map<string, string[]>();
  const failed = new Set<LanguageServerOptions>();
  await inTime(PROBLEMS_MS, root.signal, async (signal) => {
    for (const name of names.slice(0, CHECKED_MAX)) {
      const servers = serversOf(options, name);
      // One that cannot start would be started again for each file.
      if (servers.every((server) => failed.has(server))) continue;
      const place = root.find(name);
      const isText = place !== undefined && (await readText(place).catch(() => undefined)) !== undefined;
      if (signal.aborted) return;
      const findings = isText ? await findProblems(root, options, place, { glance: true }) : undefined;
      if (findings?.failures.length) for (const server of servers) failed.add(server);
      else found.set(name, findings?.problems ?? []);
    }
  });
  const problems = [...found.values()].flat();
  const unchecked = names.filter((name) => !found.has(name));
  if (found.size > 0) lines.push(section("Open problems in changed and checked files", problems));
  if (unchecked.length > 0) lines.push(section('Not checked just now (use "diagnostics")', unchecked.map(quoted)));
  return { atMs, text: lines.join("\n"), watched: [...new Set(watched)].slice(0, CHECKED_MAX) };
}

async function statusOf(root: Root, signal: AbortSignal): Promise<{ lines: string[]; changed: string[] }> {
  const [status, prefix = ""] = await Promise.all([
    root.git(["status", "--porcelain", "-z", "--branch", "--no-renames", "--untracked-files=all", "--", "."], signal),
    root.git(["rev-parse", "--show-prefix"], signal),
  ]);
  if (status === undefined) return { lines: ["It is not a git repository that can be read."], changed: [] };
  const [branch = "", ...entries] = status.split("\0").filter(Boolean);
  const changes = entries.map((entry) => ({ code: entry.slice(0, 2).trim(), name: entry.slice(3 + prefix.length) }));

  const visible = changes.filter(({ name }) => !root.hides(name));
  const rows = visible.map(({ code, name }) => `${code} ${quoted(name)}`);
  return {
    lines: [`Branch: ${branch.slice(3)}`, section("Changed files", rows)],
    changed: visible.filter(({ code }) => !code.includes("D")).map(({ name }) => name),
  };
}

function section(title: string, rows: string[]): string {
  return rows.length === 0 ? `${title}: none` : [`${title}:`, ...firstOf(rows, SHOWN_MAX)].join("\n  ");
}
