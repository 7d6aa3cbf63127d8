export const TOKEN = "WAKELOOP_TOKEN";

export function agentFile(name: string): string {
  return `import { defineAgent, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { gitDiff } from "wakeloop/tools";

export default defineAgent({
  name: "${name}",
  instructions:
    "You review changes and write commit messages. Read the changes with git_diff first, and describe only what you saw.",
  // The model is named in .env. This window is small enough for most, and a diff may be far larger.
  model: { contextTokens: 32_000 },
  tools: [
    // Lambda has no working tree. Once the agent is deployed, "wakeloop worker laptop" runs this tool here.
    gitDiff({ projectRoot: ".", excludes: ["*.lock", "*-lock.json", "*-lock.yaml"], runOn: "laptop" }),
  ],
  channels: [http({ token: secret("${TOKEN}") })],
});
`;
}

export function testFile(agentImport: string): string {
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

export function envFile(token = ""): string {
  return `# The model's id, and its key or address or both. With neither, a scripted demo model answers.
OPENAI_MODEL=
OPENAI_API_KEY=
# For a server other than OpenAI's, such as http://localhost:11434/v1
OPENAI_BASE_URL=

# What callers of the http channel send as "Authorization: Bearer". Any long random text.
${TOKEN}=${token}

# Optional. "wakeloop deploy" sends the stack's alarms to this address.
WAKELOOP_ALARM_EMAIL=
`;
}
