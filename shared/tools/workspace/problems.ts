import { basename } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { abridge, count } from "../../base/text/cut.ts";
import { inTime } from "./deadline.ts";
import type { Diagnostic } from "./language-server.ts";
import type { Place, Root } from "./root.ts";
import { type LanguageServerOptions, SECONDS_DEFAULT, type WorkspaceOptions } from "./workspace.ts";

export interface Findings {
  /** A line for each, errors first. */
  problems: string[];
  /** Why there may be more. */
  failures: string[];
}

export function serversOf({ languageServers = [] }: WorkspaceOptions, name: string): LanguageServerOptions[] {
  const fits = (extension: string): boolean => name.toLowerCase().endsWith(extension.toLowerCase());
  return languageServers.filter(({ extensions }) => extensions.some(fits));
}

/**
 * What every server for a file says of it. A `glance` may use what a server has published since the last change,
 * and as its caller may not wait for the answer, it does not keep the process alive.
 */
export async function findProblems(
  root: Root,
  options: WorkspaceOptions,
  place: Place,
  { glance = false } = {},
): Promise<Findings> {
  const failures: string[] = [];
  const ask = async (server: LanguageServerOptions): Promise<Diagnostic[]> => {
    const seconds = server.timeoutSeconds ?? SECONDS_DEFAULT.diagnostics;
    try {
      const { serverFor } = await import("./language-server.ts");
      const check = (signal: AbortSignal): Promise<Diagnostic[]> =>
        serverFor(server, { cwd: root.path, env: options.env }).check(root, place, signal, glance);
      const diagnostics = await inTime(seconds * 1000, root.signal, check, { isAwaited: !glance });
      if (diagnostics === undefined) throw new Error(`did not answer within ${seconds} s. Try "diagnostics" later.`);
      return diagnostics;
    } catch (error) {
      failures.push(`The language server ${basename(server.command)} ${messageOf(error)}`);
      return [];
    }
  };
  const problems = (await Promise.all(serversOf(options, place.name).map(ask)))
    .flat()
    .map((diagnostic) => ({ ...diagnostic, severity: diagnostic.severity ?? 1 }))
    .filter(({ severity }) => severity <= 2)
    .sort((one, other) => one.severity - other.severity || one.range.start.line - other.range.start.line)
    .map(({ range: { start }, severity, code, message }) => {
      const kind = [severity === 1 ? "error" : "warning", code ?? []].flat().join(" ");
      return `${place.name}:${start.line + 1}:${start.character + 1} ${kind}: ${abridge(message.replace(/\s+/g, " "), 150)}`;
    });
  return { problems, failures };
}

export function describeFindings({ name }: Place, { problems, failures }: Findings): string {
  const found = problems.length > 0 ? [`${count(problems.length, "problem")}:`, ...firstOf(problems, 30)] : [];
  const unknown = failures.map((failure) => `${name} was not checked. ${failure}`);
  return [...found, ...unknown].join("\n") || `No problems in ${name}.`;
}

export function firstOf(rows: string[], amount: number): string[] {
  return rows.length > amount ? [...rows.slice(0, amount), `and ${rows.length - amount} more`] : rows;
}
