import { defineAgent, secret } from "wakeloop";
import { slack } from "wakeloop/channels";
import { gitDiff, memory, reminders, webFetch, workspace } from "wakeloop/tools";

export default defineAgent({
  name: "team-assistant",
  instructions: "You help a software team. Be brief, and remember what people tell you about themselves.",
  tools: [
    webFetch(),
    memory(),
    reminders(),
    gitDiff({ runOn: "laptop" }),
    workspace({ root: ".", commands: ["npm test"], runOn: "laptop", approvers: ["lead"] }),
  ],
  channels: [
    slack({
      token: secret("SLACK_TOKEN"),
      signingSecret: secret("SLACK_SIGNING_SECRET"),
      allow: { workspace: "YOUR_TEAM_ID" },
    }),
  ],
  people: { lead: { ids: ["slack:YOUR_MEMBER_ID"], timezone: "Europe/Berlin", owner: true } },
  limits: { tokensPerPersonPerDay: 2_000_000 },
});
