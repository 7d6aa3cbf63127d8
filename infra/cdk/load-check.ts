import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { abridge } from "../../shared/base/text/cut.ts";
import { NATIVE_ADVICE, packageOf } from "../project/build.ts";
import type { FunctionName } from "../settings.ts";
import type { Bundle } from "./bundle.ts";
import type { LoadFailure } from "./probe.ts";

const LOAD_MS = 120_000;
const REASON_CHARS_MAX = 300;

/** What a handler reads as it is made. None of it is used before the first event. */
const LAMBDA_ENV = {
  AWS_REGION: "us-east-1",
  AWS_ACCESS_KEY_ID: "unused",
  AWS_SECRET_ACCESS_KEY: "unused",
  AWS_EC2_METADATA_DISABLED: "true",
  ...Object.fromEntries(
    ["TABLE", "BUCKET", "SECRETS_PATH", "INBOX_URL", "WORK_URL", "INBOX_DEAD_URL", "WORK_DEAD_URL"].map((name) => [
      `WAKELOOP_${name}`,
      "unused",
    ]),
  ),
};

/**
 * Loads a bundle and each of its lazy chunks as Lambda would, with nothing installed and only `env` set. It throws if
 * one fails that Lambda is sure to need, and returns a warning for each other failure.
 */
export async function checkLoads(
  name: FunctionName,
  bundle: Bundle,
  { env, hasWorkers }: { env: Environment; hasWorkers: boolean },
): Promise<string[]> {
  const warnings = [...bundle.warnings];
  for (const failure of await probe(name, bundle, env)) {
    const chunk = bundle.lazyChunks.find(({ file }) => file === failure.module);
    if (failure.message.startsWith("E_NATIVE: ")) {
      // A module that is imported on demand may use one as it loads, since it is a tool that imports it.
      if (chunk !== undefined) continue;
      throw new WakeloopError(
        "E_NATIVE",
        `The ${name} function would fail to load. ${failure.message.replace("E_NATIVE: ", "")}`,
      );
    }
    const problem = describe(failure, chunk?.source);
    if (failure.isAwsError) warnings.push(`${problem}. It calls AWS as it loads, so it was not checked any further.`);
    else if (chunk?.importer !== undefined)
      warnings.push(`${problem}. The package "${chunk.importer}" imports it on demand, and must do without it there.`);
    else if (chunk !== undefined && hasWorkers) warnings.push(`${problem}. Only a tool with runOn can import it.`);
    else throw new WakeloopError("E_BUNDLE", `${problem}. ${adviceFor(failure, chunk?.source)}`);
  }
  return warnings;
}

async function probe(
  name: FunctionName,
  { trial: folder, lazyChunks }: Bundle,
  env: Environment,
): Promise<LoadFailure[]> {
  const [script, resultFile] = [fileURLToPath(new URL("./probe.js", import.meta.url)), `${folder}.json`];
  const modules = ["index.mjs", ...lazyChunks.map(({ file }) => file)];
  const child = spawn(process.execPath, ["--enable-source-maps", "--no-warnings", script, resultFile, ...modules], {
    cwd: folder,
    env: { ...LAMBDA_ENV, ...env, HOME: folder, NODE_PATH: undefined, NODE_OPTIONS: undefined },
    stdio: ["ignore", "ignore", "pipe"],
    timeout: LOAD_MS,
    killSignal: "SIGKILL",
  });
  const [stderr, [code, signal]] = await Promise.all([text(child.stderr), once(child, "close")]);
  if (existsSync(resultFile)) return JSON.parse(await readFile(resultFile, "utf8"));
  const ending = child.killed
    ? `did not load within ${LOAD_MS / 1000} s`
    : `ended its process (${signal ?? `exit code ${code}`})`;
  const message = /^\w*Error\b.*/m.exec(stderr)?.[0] ?? `the ${name} function ${ending}`;
  return [{ module: "index.mjs", message, stack: stderr, isAwsError: false }];
}

function describe(failure: LoadFailure, source: string | undefined): string {
  const [reason = ""] = failure.message.trim().split("\n");
  const culprit = culpritOf(failure, source);
  const subject = culprit === undefined ? "The agent's code" : `The package "${culprit}"`;
  return `${subject} would fail to load on Lambda (${abridge(reason.replace(/\.$/, ""), REASON_CHARS_MAX)})`;
}

function adviceFor(failure: LoadFailure, source: string | undefined): string {
  return culpritOf(failure, source) === undefined
    ? 'A function has only what its code spells out, and no .env. Import a package by its name, name a file as in new URL("./file", import.meta.url) or read it with atBuildTime, and read a variable with secret().'
    : NATIVE_ADVICE;
}

/** The outermost package in the stack is the one that the agent asked for. Those further in are its dependencies. */
function culpritOf({ stack }: LoadFailure, source = ""): string | undefined {
  const frames = stack.split("\n").filter((line) => /^\s+at /.test(line));
  return [...frames, source].map(packageOf).findLast((name) => name !== undefined);
}
