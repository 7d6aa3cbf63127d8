import { defineAgent, secret } from "wakeloop";
import { channel } from "wakeloop/channels";

export default defineAgent({
  name: "own-channel",
  instructions: "You are a brief and helpful assistant.",
  channels: [
    channel({
      name: "mattermost",
      module: "./mattermost.ts",
      secrets: {
        receiver: { token: secret("MATTERMOST_TOKEN") },
        courier: { replyUrl: secret("MATTERMOST_REPLY_URL") },
      },
      allow: { workspace: "YOUR_TEAM_ID" },
    }),
  ],
});
