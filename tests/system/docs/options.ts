import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript6";
import { CHECKOUT } from "../../support/folders.ts";

const { exports, bin } = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));

/** What the package exports, by its built declarations. Other packages' types are left unread, which saves seconds. */
function exported() {
  const files = Object.values(exports).map(({ types }) => join(CHECKOUT, types));
  const settings = { module: ts.ModuleKind.NodeNext, lib: ["lib.es5.d.ts"], types: [] };
  const host = ts.createCompilerHost(settings);
  host.resolveModuleNameLiterals = (names, from) =>
    names.map(({ text }) => (text.startsWith(".") ? ts.resolveModuleName(text, from, settings, host) : {}));
  const program = ts.createProgram(files, settings, host);
  const checker = program.getTypeChecker();
  const symbols = files.flatMap((file) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))),
  );
  return { program, checker, symbols };
}

const signaturesOf = (type) => [...type.getCallSignatures(), ...type.getConstructSignatures()];

/**
 * Each field that a user may pass to an export, or to a method of what it returns, as a path such as
 * `defineAgent.limits.hops`. A type that several options share is listed under the first of them.
 */
export function apiOptions() {
  const { program, checker, symbols } = exported();
  const typeOf = (symbol) => checker.getTypeOfSymbol(symbol);
  const functions = symbols.flatMap((symbol) => signaturesOf(typeOf(symbol)).map((each) => [symbol.name, each]));
  const made = new Set(functions.map(([, signature]) => signature.getReturnType().symbol));
  const isBuiltIn = (symbol) => program.isSourceFileDefaultLibrary(symbol.declarations[0].getSourceFile());
  /** What an export makes, such as a secret or a tool, is passed whole, and so are bytes. Their fields are no options. */
  const isWhole = ({ symbol }) => symbol?.flags & ts.SymbolFlags.Interface && (made.has(symbol) || isBuiltIn(symbol));
  const seen = new Set();

  function fieldsOf(type, path) {
    if (seen.has(type)) return [];
    seen.add(type);
    if (type.isUnionOrIntersection()) return type.types.flatMap((part) => fieldsOf(part, path));
    if (checker.isArrayType(type)) return fieldsOf(checker.getTypeArguments(type)[0], path);
    if (!(type.flags & ts.TypeFlags.Object) || isWhole(type)) return [];
    return [
      ...checker.getIndexInfosOfType(type).flatMap((index) => fieldsOf(index.type, path)),
      ...type
        .getProperties()
        .flatMap((field) => [`${path}.${field.name}`, ...fieldsOf(typeOf(field), `${path}.${field.name}`)]),
    ];
  }
  const takenBy = (signature, path) => signature.parameters.flatMap((each) => fieldsOf(typeOf(each), path));
  const takenByMethods = (type, path) =>
    type.symbol === undefined || isBuiltIn(type.symbol)
      ? []
      : type
          .getProperties()
          .flatMap((method) => signaturesOf(typeOf(method)).flatMap((each) => takenBy(each, `${path}.${method.name}`)));

  const paths = functions.flatMap(([name, signature]) => [
    ...takenBy(signature, name),
    ...takenByMethods(signature.getReturnType(), name),
  ]);
  return [...new Set(paths)];
}

/** The command line runs as it is imported. So another process imports it, with a parser that only prints the commands. */
const PRINT_COMMANDS = `
  import { Command } from "commander";
  const under = (parent, path) =>
    parent.commands.flatMap((command) => {
      const name = path + command.name();
      return [{ name, options: command.options }, ...under(command, name + " ")];
    });
  Command.prototype.parseAsync = async function () {
    const all = under(this, "");
    const isShared = (option) => all.filter(({ options }) => options.includes(option)).length > 1;
    const flagsOf = (options) => options.map((option) => ({ flag: option.long, isShared: isShared(option) }));
    console.log(JSON.stringify(all.map(({ name, options }) => ({ name, flags: flagsOf(options) }))));
  };
  await import("./${bin.wakeloop}");`;

/** Each command, such as `secrets set`, with its flags. A shared flag is defined once for several commands. */
export function commands() {
  const args = ["--input-type=module", "--eval", PRINT_COMMANDS];
  return JSON.parse(execFileSync(process.execPath, args, { cwd: CHECKOUT, encoding: "utf8" }));
}
