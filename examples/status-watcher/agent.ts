import { defineAgent, heartbeat, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { reminders } from "wakeloop/tools";

export default defineAgent({
  name: "status-watcher",
  instructions: "You watch a web service, and are brief.",
  tools: [reminders()],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
  heartbeats: [
    heartbeat({
      name: "status",
      every: "30m",
      secrets: { url: secret("STATUS_URL") },
      check: async ({ secrets, signal }) => (await fetch(secrets.url, { signal })).status,
      prompt: "Say what has happened to the service, unless all is well and was well before.",
      to: "http:ops",
    }),
  ],
});
