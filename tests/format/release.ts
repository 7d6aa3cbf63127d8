import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { CHECKOUT } from "../support/folders.ts";

/** The release that wrote format 1. */
const COMMIT = "15aafb6";

const ENTRY = `
export { sampleAgent } from "./tests/format/agent.ts";
export { InboxMessage, WorkMessage } from "./shared/queue/messages.ts";
export { LogRecord } from "./shared/session/record.ts";
export { Conversation } from "./shared/session/state.ts";
import { array } from "zod/mini";
import { Piece } from "./shared/session/outcome.ts";
export const Page = array(Piece);
`;

/** That release's own code, out of git. Undefined, with a word on why, in a copy that lacks the history. */
export async function firstRelease() {
  if (spawnSync("git", ["cat-file", "-e", `${COMMIT}^{commit}`], { cwd: CHECKOUT }).status !== 0) {
    console.warn(`Skipping the tests that run ${COMMIT}. Run "git fetch --unshallow" to get it.`);
    return undefined;
  }
  // Inside the checkout, so that it finds the packages.
  const cache = join(CHECKOUT, "node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "release-"));
  try {
    const paths = ["shared", "infra", "tests/format/agent.ts", "tests/support/agents.ts"];
    const archive = execFileSync("git", ["archive", COMMIT, ...paths], { cwd: CHECKOUT, maxBuffer: 2 ** 26 });
    execFileSync("tar", ["-x"], { cwd: folder, input: archive });
    const outfile = join(folder, "release.mjs");
    const options = { bundle: true, platform: "node", format: "esm", packages: "external", splitting: false };
    await build({ ...options, stdin: { contents: ENTRY, resolveDir: folder }, outfile });
    return await import(pathToFileURL(outfile).href);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
