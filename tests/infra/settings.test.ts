import { expect, test } from "vitest";
import { settingsOf } from "../../infra/settings.ts";

test.each([
  [["http"], 384],
  [["http", "telegram", "github"], 384],
  [["http", "slack"], 512],
  [["http", "mattermost"], 512],
  [["telegram"], 512],
])("webhook is smaller only where it waits for clients, and no platform is in a hurry: %j", (names, memoryMb) => {
  const channels = names.map((name) => ({ name, options: {}, secrets: { receiver: {} } }));
  expect(settingsOf({ tools: [], channels }).functions.webhook.memoryMb).toBe(memoryMb);
});
