import { callSlack, reasonOf } from "../../shared/channels/slack/api.ts";
import type { Connector } from "./connector.ts";

const SCOPES = [
  "app_mentions:read",
  "channels:history",
  "chat:write",
  "commands",
  "files:read",
  "files:write",
  "groups:history",
  "im:history",
  "im:write",
  "mpim:history",
  "users:read",
];
const EVENTS = ["app_mention", "message.channels", "message.groups", "message.im", "message.mpim"];
const NAME_CHARS_MAX = 35;

export const connector: Connector = {
  example: 'slack({ token: secret("SLACK_TOKEN"), signingSecret: secret("SLACK_SIGNING_SECRET") })',
  needsPerson: true,
  secrets: {
    token: "The Bot User OAuth Token, under OAuth & Permissions",
    signingSecret: "The Signing Secret, under Basic Information",
  },

  prepare: ({ agentName, webhookUrl }) =>
    [
      "If the agent has no Slack app yet, create one from this manifest at https://api.slack.com/apps, and install it.",
      JSON.stringify(manifestOf(agentName.slice(0, NAME_CHARS_MAX), webhookUrl), null, 2),
    ].join("\n\n"),

  async check(setup) {
    const answer = await callSlack<{ user: string; team: string; team_id: string; bot_id: string }>(
      setup,
      "auth.test",
      {},
    );
    const { ok, user, team, team_id: teamId, bot_id: botId } = answer.body;
    if (!ok) throw new Error(reasonOf(answer));
    if (botId === undefined) throw new Error("that token is a person's, and the bot's begins with xoxb-");
    const granted = answer.headers.get("x-oauth-scopes")?.split(/,\s*/) ?? SCOPES;
    const missing = SCOPES.filter((scope) => !granted.includes(scope));
    return [
      `The bot is @${user} in ${team}. To let everyone there talk to it, add allow: { workspace: "${teamId}" }.`,
      missing.length > 0 && `It lacks these scopes: ${missing.join(", ")}. Add them, and install the app again.`,
    ]
      .filter(Boolean)
      .join("\n");
  },

  /** A bot's token cannot change its app. */
  register: async ({ webhookUrl }) =>
    [
      "Finish at https://api.slack.com/apps, while the agent is running with these secrets:",
      "1. Under App Manifest, paste the manifest above and save it.",
      `2. Under Event Subscriptions, see that ${webhookUrl} is verified, or press Retry. That proves the signing secret.`,
      "3. Install the app again if Slack asks, and /invite the bot to its channels.",
    ].join("\n"),
};

/** Slack takes events, buttons and commands only together with an address. */
function manifestOf(name: string, url: string | undefined): object {
  const command = {
    command: "/wakeloop",
    url,
    description: `Talk to ${name}`,
    usage_hint: "stop, new, status, help, or a message",
    should_escape: true,
  };
  return {
    display_information: { name },
    features: {
      bot_user: { display_name: name, always_online: true },
      app_home: { messages_tab_enabled: true, messages_tab_read_only_enabled: false },
      slash_commands: url && [command],
    },
    oauth_config: { scopes: { bot: SCOPES } },
    settings: {
      event_subscriptions: url && { request_url: url, bot_events: EVENTS },
      interactivity: url && { is_enabled: true, request_url: url },
      socket_mode_enabled: false,
      token_rotation_enabled: false,
    },
  };
}
