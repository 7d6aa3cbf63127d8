import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { WakeloopError } from "../../shared/base/errors.ts";
import type { Operator } from "./operator.ts";

/** The folder in which the toolkit runs, so that no `cdk.json` of the user's has a say. `use` may put an assembly in it. */
export async function inScratchFolder<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), "wakeloop-"));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Runs the CDK's own command, with no telemetry and no look at the internet. What it prints goes to `output`. */
export async function cdk(
  { region, credentials }: Operator,
  folder: string,
  args: [command: "bootstrap" | "deploy" | "diff" | "destroy", ...rest: string[]],
  output: NodeJS.WriteStream = process.stderr,
): Promise<void> {
  const bin = join(dirname(createRequire(import.meta.url).resolve("aws-cdk/package.json")), "bin", "cdk");
  // Left to find its own, it could change another account than the one that was checked and agreed to.
  const { accessKeyId, secretAccessKey, sessionToken } = await credentials();
  const child = spawn(process.execPath, [bin, ...args, "--no-notices"], {
    cwd: folder,
    stdio: [process.stdin.isTTY ? "inherit" : "ignore", output, output],
    env: {
      ...process.env,
      AWS_REGION: region,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: sessionToken,
      CDK_DISABLE_CLI_TELEMETRY: "true",
      CDK_DISABLE_VERSION_CHECK: "true",
    },
  });
  const [code] = await once(child, "close");
  if (code !== 0)
    throw new WakeloopError("E_CDK", `"cdk ${args[0]}" failed. Mend what it reports above, and try again.`);
}
