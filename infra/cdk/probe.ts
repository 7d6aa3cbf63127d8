// The process that loads one bundle, in the bundle's folder. Its arguments are a file for its result, and the modules to import.
import { writeFileSync } from "node:fs";
import Module, { register } from "node:module";
import { pathToFileURL } from "node:url";

export interface LoadFailure {
  module: string;
  message: string;
  stack: string;
  isAwsError: boolean;
}

/** Lambda has nothing but the bundle. Here a `node_modules` further up would supply what it lacks. */
const ONLY_THE_BUNDLE = `export async function resolve(specifier, context, next) {
  const found = await next(specifier, context);
  if (!found.url.startsWith("file:") || found.url.startsWith(${JSON.stringify(`${pathToFileURL(process.cwd())}/`)})) return found;
  throw new Error("Cannot find package '" + specifier + "'");
}`;

const [resultFile = "", ...modules] = process.argv.slice(2);
register(`data:text/javascript,${encodeURIComponent(ONLY_THE_BUNDLE)}`);
Object.assign(Module, { _nodeModulePaths: () => [] });
Object.defineProperty(process, "arch", { value: "arm64" });
Error.stackTraceLimit = Number.POSITIVE_INFINITY;

const failures: LoadFailure[] = [];
for (const module of modules) {
  try {
    await import(pathToFileURL(module).href);
  } catch (error) {
    const { message = error, stack = "", $metadata } = Object(error);
    failures.push({ module, message: String(message), stack: String(stack), isAwsError: $metadata !== undefined });
    if (module === modules[0]) break;
  }
}
writeFileSync(resultFile, JSON.stringify(failures));
// The agent's code may have left timers or sockets open.
process.exit();
