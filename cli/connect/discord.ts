import type { APIApplication, APIApplicationCommand } from "discord-api-types/v10";
import { callDiscord, reasonOf } from "../../shared/channels/discord/api.ts";
import type { Connector, Setup } from "./connector.ts";

const OPTION = { text: 3, integer: 4, attachment: 11 };
const CHAT_INPUT = 1;
/** View Channel, Send Messages, Attach Files and Send Messages in Threads, for files and for late replies. */
const PERMISSIONS = (1n << 10n) | (1n << 11n) | (1n << 15n) | (1n << 38n);

const WHICH = [
  { type: OPTION.integer, name: "number", description: "Only this one of several", min_value: 1, max_value: 999 },
];
const COMMANDS = [
  {
    name: "ask",
    description: "Write to me",
    options: [
      { type: OPTION.text, name: "text", description: "Your message", required: true },
      { type: OPTION.attachment, name: "file", description: "A file to go with it" },
    ],
  },
  { name: "stop", description: "End what I am doing" },
  { name: "new", description: "Start a new conversation" },
  { name: "status", description: "Say what I am doing" },
  { name: "help", description: "List the commands" },
  { name: "approve", description: "Let me run what I asked about", options: WHICH },
  { name: "deny", description: "Refuse what I asked about", options: WHICH },
];

export const connector: Connector = {
  example: 'discord({ token: secret("DISCORD_TOKEN"), publicKey: secret("DISCORD_PUBLIC_KEY") })',
  secrets: {
    token: "The token on the app's Bot page",
    publicKey: "The public key on the app's General Information page",
  },

  prepare: () => "Create an app at https://discord.com/developers/applications, if you have none.",

  async check(setup) {
    const app = await call<APIApplication>(setup, "GET", "/applications/@me");
    if (app.verify_key !== setup.secrets.publicKey?.toLowerCase())
      throw new Error(`the public key is not that of ${app.name}, which the token belongs to`);
    return [
      `The app is ${app.name}. It gets slash commands and buttons, and no ordinary messages. Add it to a server at:`,
      `https://discord.com/oauth2/authorize?client_id=${app.id}&scope=bot+applications.commands&permissions=${PERMISSIONS}`,
    ].join("\n");
  },

  registered: async (setup) => ({
    url: (await call<APIApplication>(setup, "GET", "/applications/@me")).interactions_endpoint_url ?? "",
  }),

  async register(setup) {
    const { id } = await call<APIApplication>(setup, "PATCH", "/applications/@me", {
      interactions_endpoint_url: setup.webhookUrl,
    });
    // The PUT deletes every command that it leaves out.
    const path = `/applications/${id}/commands`;
    const known = await call<APIApplicationCommand[]>(setup, "GET", `${path}?with_localizations=true`);
    const others = known.filter(({ type, name }) => type !== CHAT_INPUT || !COMMANDS.some((own) => own.name === name));
    await call(setup, "PUT", path, [...COMMANDS, ...others]);
    return `Discord now sends interactions to ${setup.webhookUrl}. Begin with /ask.`;
  },
};

async function call<Result>(setup: Setup, method: string, path: string, body?: unknown): Promise<Result> {
  const answer = await callDiscord<Result>(setup, method, path, body);
  if (answer.status >= 300) throw new Error(reasonOf(answer));
  return answer.body as Result;
}
