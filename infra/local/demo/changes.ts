import { count } from "../../../shared/base/text/cut.ts";
import { sum } from "../../../shared/base/text/tokens.ts";

/** What the demo model knows of a file, or of a folder of them. */
export interface Change {
  path: string;
  files: number;
  isNew: boolean;
  added: number;
  removed: number;
  /** Functions and classes that the added lines define. */
  names: string[];
}

const FILE = /^diff --git "?a\/.* "?b\/(.*?)"?$|^\[(?:.* → )?(.+) \((?:\+\d+ -\d+|binary)\)\]$/;
const NOTE = /^\* (new|changed) (.+) \((\d+), \+(\d+) -(\d+)\)(?:: (.*))?$/;
const DEFINITION =
  /^\+(?:export |pub |async |default )*(?:function\*?|class|def|fn|func) (\w+)(?=\s*[(<{:]| extends | implements |$)/;
/** The batch before has counted this line. */
const REST_OF_LINE = /^\[The diff .*in mid-line\.\]\n@@.*\n.*/m;
const NAMES_MAX = 3;
const LINES_MAX = 16;

/** Reads a diff, or the notes that `noteOn` wrote about one. */
export function changesIn(text: string): Change[] {
  const changes = new Map<string, Change>();
  const changeOf = (path: string): Change => {
    const change = changes.get(path) ?? { path, files: 1, isNew: false, added: 0, removed: 0, names: [] };
    changes.set(path, change);
    return change;
  };
  let [file, isInHeader]: [Change | undefined, boolean] = [undefined, false];
  for (const line of text.replace(REST_OF_LINE, "").split("\n")) {
    const [, header, heading] = FILE.exec(line) ?? [];
    const [, verb, path, files, added, removed, names] = NOTE.exec(line) ?? [];
    if (header ?? heading) [file, isInHeader] = [changeOf(header ?? heading ?? ""), header !== undefined];
    else if (path !== undefined) {
      const change = changeOf(path);
      change.files =
        path.endsWith("/") && change.added + change.removed > 0 ? change.files + Number(files) : Number(files);
      change.isNew ||= verb === "new";
      change.added += Number(added);
      change.removed += Number(removed);
      change.names.push(...(names?.split(", ") ?? []));
    } else if (file !== undefined && isInHeader) {
      file.isNew ||= line.startsWith("new file");
      isInHeader = !line.startsWith("@@");
    } else if (file !== undefined) {
      file.added += Number(line.startsWith("+"));
      file.removed += Number(line.startsWith("-"));
      file.names.push(...(DEFINITION.exec(line)?.slice(1) ?? []));
    }
  }
  return [...changes.values()];
}

/** Overloads, and files that define the same name, would repeat it. */
function few(names: string[], most = NAMES_MAX): string[] {
  return [...new Set(names)].slice(0, most);
}

export function noteOn({ path, files, isNew, added, removed, names }: Change): string {
  const defines = names.length === 0 ? "" : `: ${few(names).join(", ")}`;
  return `* ${isNew ? "new" : "changed"} ${path} (${files}, +${added} -${removed})${defines}`;
}

/** Merges files into their folders, as deep as leaves few enough lines. */
export function condense(changes: Change[]): Change[] {
  let merged = changes;
  for (let depth = 3; depth >= 0 && merged.length > LINES_MAX; depth--) {
    const folders = new Map<string, Change[]>();
    for (const change of changes) {
      const folder = `${change.path.split("/").slice(0, -1).slice(0, depth).join("/") || "."}/`;
      folders.set(folder, [...(folders.get(folder) ?? []), change]);
    }
    merged = [...folders].map(([path, inside]) => total(path, inside));
  }
  return merged;
}

function total(path: string, changes: Change[]): Change {
  return {
    path,
    files: sum(changes, (change) => change.files),
    isNew: changes.every((change) => change.isNew),
    added: sum(changes, (change) => change.added),
    removed: sum(changes, (change) => change.removed),
    names: changes.flatMap((change) => few(change.names, changes.length === 1 ? NAMES_MAX : 1)),
  };
}

export function commitMessage(changes: Change[]): string | undefined {
  const [first] = changes;
  if (first === undefined) return undefined;
  const all = total("", changes);
  const lines = (files: (amount: number) => string, defines: string): string[] =>
    condense(changes).map((change) => {
      const size = `${change.path.endsWith("/") ? `${files(change.files)}, ` : ""}+${change.added} -${change.removed}`;
      const names = change.names.length === 0 ? "" : ` ${defines} ${few(change.names).join(", ")}`;
      return `- ${change.path} (${size})${names}`;
    });
  const english = (amount: number): string => count(amount, "file");
  const chinese = (amount: number): string => `${amount} 个文件`;
  const what = (files: typeof english): string =>
    `${all.files === 1 ? first.path : files(all.files)} (+${all.added} -${all.removed})`;
  return [
    `${all.isNew ? "Add" : "Update"} ${what(english)}`,
    lines(english, "defines").join("\n"),
    `${all.isNew ? "新增" : "更新"} ${what(chinese)}`,
    lines(chinese, "定义了").join("\n"),
  ].join("\n\n");
}
