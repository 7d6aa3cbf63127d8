import { existsSync } from "node:fs";
import { STARTERS, type Starter } from "./providers.ts";

/** The default template's files, by path. */
export function reviewerFiles(name: string, provider: Starter): Map<string, string> {
  return new Map([
    ["agent.ts", agentFile(name, provider)],
    // Any tsconfig.json takes ".js" for a TypeScript file, unless that name is in use.
    ["agent.test.ts", testFile(existsSync("agent.js") ? "./agent.ts" : "./agent.js")],
  ]);
}

const ANY_MODEL = `// The model is named in .env. This window is small enough for most, and a diff may be far larger.
  model: { contextTokens: 32_000 },`;

function agentFile(name: string, provider: Starter): string {
  const { model = ANY_MODEL } = STARTERS[provider];
  return `import { defineAgent, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { gitDiff } from "wakeloop/tools";

export default defineAgent({
  name: "${name}",
  instructions:
    "You review changes and write commit messages. Read the changes with git_diff first, and describe only what you saw.",
  ${model}
  tools: [
    // Lambda has no working tree. Once the agent is deployed, "wakeloop worker laptop" runs this tool here.
    gitDiff({ projectRoot: ".", excludes: ["*.lock", "*-lock.json", "*-lock.yaml"], runOn: "laptop" }),
  ],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
});
`;
}

function testFile(agentImport: string): string {
  return `import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "${agentImport}";

test("the model is shown the changes before it answers", async () => {
  // A repository of its own, so that the test does not depend on what you have changed.
  const [before, folder] = [process.cwd(), mkdtempSync(join(tmpdir(), "review-"))];
  process.chdir(folder);
  onTestFinished(() => {
    process.chdir(before);
    rmSync(folder, { recursive: true });
  });
  execFileSync("git", ["--git-dir=.git", "init", "--quiet"]);
  writeFileSync("greeting.txt", "Hello, world\\n");

  const model = scriptedModel([{ call: "git_diff" }, "Add a greeting"]);
  const replies = await testAgent(agent, { model }).send("Write a commit message for my changes.");

  expect(model.requests.at(-1)?.messages.at(-1)?.text).toContain("+Hello, world");
  expect(replies).toEqual(["Add a greeting"]);
});
`;
}
