import { defineAgent, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { gitDiff } from "wakeloop/tools";

export default defineAgent({
  name: "commit-reviewer",
  instructions: "You write commit messages. Read the changes with git_diff first, and describe only what you saw.",
  // A small window, which any model has. The diff may be far larger.
  model: { contextTokens: 32_000 },
  // Reading counts toward the turn, and a whole repository can pass the default.
  limits: { tokensPerTurn: 10_000_000 },
  tools: [gitDiff({ projectRoot: ".", excludes: ["*.lock", "*-lock.json", "*-lock.yaml"], runOn: "laptop" })],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
});
