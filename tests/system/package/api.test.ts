import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, posix, relative, sep } from "node:path";
import ts from "typescript6";
import { expect, test } from "vitest";
import { CHECKOUT, folderWith } from "../../support/folders.ts";

const { exports } = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));
const ENTRIES = Object.entries(exports).map(([path, { types }]) => [
  posix.join("wakeloop", path),
  join(CHECKOUT, types),
]);

const imports = new Map();
const imported = (entry) => imports.get(entry) ?? imports.set(entry, importApart(entry)).get(entry);

/** Imports an entry point in a new process, and tells what it exports and every module that was loaded for it. */
function importApart(entry) {
  const log = join(folderWith(), "loaded");
  const hooks = `import { appendFileSync } from "node:fs";
    export function load(url, context, next) {
      appendFileSync(${JSON.stringify(log)}, url + "\\n");
      return next(url, context);
    }`;
  const script = `(await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    console.log(Object.keys(await import("${entry}")).join(", "));`;
  const names = execFileSync(process.execPath, ["--input-type=module", "--eval", script], { cwd: CHECKOUT });
  return { names: String(names).trim(), loaded: readFileSync(log, "utf8") };
}

/** The declarations of what each entry exports, and of every type of ours that those mention. */
function declarations() {
  const program = ts.createProgram(
    ENTRIES.map(([, file]) => file),
    { module: ts.ModuleKind.NodeNext, types: [] },
  );
  const checker = program.getTypeChecker();
  const reached = new Set();
  const placeOf = (node) => relative(CHECKOUT, node.getSourceFile().fileName).split(sep).join("/");
  const visit = (node) => {
    if (ts.isIdentifier(node)) reach(checker.getSymbolAtLocation(node));
    ts.forEachChild(node, visit);
  };
  const reach = (symbol) => {
    const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
    for (const declaration of target?.declarations ?? []) {
      const statement = ts.findAncestor(declaration, ({ parent }) => parent && ts.isSourceFile(parent));
      if (!statement || reached.has(statement) || !placeOf(statement).startsWith("dist/")) continue;
      reached.add(statement);
      visit(statement);
    }
  };
  const lists = ENTRIES.map(([entry, file]) => {
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
    symbols.forEach(reach);
    const declared = symbols.map(({ name }) => name).sort();
    return `${entry}\n  at run time: ${imported(entry).names}\n  declared: ${declared.join(", ")}`;
  });
  // Sorted and without comments, so that only a change to a type shows.
  const printer = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed });
  const texts = [...reached].map((node) =>
    printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()).replace(/^(export )?(declare )?/, ""),
  );
  return `${[...lists, ...texts.sort()].join("\n\n")}\n`;
}

test("the public API is the one on record (if the change is meant, run this file with --update)", async () => {
  await expect(declarations()).toMatchFileSnapshot("public-api.txt");
});

const CDK = /node_modules\/(aws-cdk|constructs)|dist\/infra\/cdk\//;
const HOST = /node_modules\/(dynalite|classic-level|esbuild)\/|dist\/(infra\/local|cli)\//;

test.each(["wakeloop", "wakeloop/tools", "wakeloop/channels", "wakeloop/testing"])(
  "importing %s loads neither CDK nor the local host",
  (entry) => {
    const { loaded } = imported(entry);
    expect(loaded).toContain("dist/shared/base/errors.js");
    expect(loaded.split("\n").filter((url) => CDK.test(url) || HOST.test(url))).toEqual([]);
  },
);

test("importing wakeloop/cdk does show as loading CDK", () => {
  expect(imported("wakeloop/cdk").loaded).toMatch(CDK);
});
