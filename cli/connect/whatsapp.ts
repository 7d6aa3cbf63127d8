import { resultOf } from "../../shared/channels/whatsapp/api.ts";
import type { Connector, Setup } from "./connector.ts";

export const connector: Connector = {
  example:
    'whatsapp({ phoneNumberId: "123456789012345", token: secret("WHATSAPP_TOKEN"), appSecret: secret("WHATSAPP_APP_SECRET"), verifyToken: secret("WHATSAPP_VERIFY_TOKEN") })',
  needsPerson: true,
  secrets: {
    token: "A system user's token, with whatsapp_business_messaging and whatsapp_business_management",
    appSecret: "The app secret, under App settings, Basic",
  },

  async check(setup) {
    const number = await resultOf<{ display_phone_number: string; verified_name: string }>(
      setup,
      `${setup.options.phoneNumberId}?fields=display_phone_number,verified_name`,
    );
    const app = await appOf(setup);
    await resultOf(setup, `${app.id}/subscriptions`, undefined, app.token).catch((error: Error) => {
      throw new Error(`the app secret was not accepted for the token's app. ${error.message}`);
    });
    return `The number is ${number.display_phone_number}, of ${number.verified_name}.`;
  },

  async registered(setup) {
    const app = await appOf(setup);
    type Subscriptions = { data: { object: string; callback_url: string }[] };
    const { data = [] } = await resultOf<Subscriptions>(setup, `${app.id}/subscriptions`, undefined, app.token);
    return { url: data.find(({ object }) => object === "whatsapp_business_account")?.callback_url ?? "" };
  },

  /** The app must name its address, and the business account must name the app. With only one, nothing arrives. */
  async register(setup) {
    const accountId = await setup.ask("The WhatsApp Business Account ID, on the API Setup page:");
    if (!/^\d+$/.test(accountId)) throw new Error("the account's id is digits only");
    const app = await appOf(setup);
    const subscription = {
      object: "whatsapp_business_account",
      callback_url: setup.webhookUrl,
      verify_token: setup.secrets.verifyToken,
    };
    const subscribe = (fields: string): Promise<unknown> =>
      resultOf(setup, `${app.id}/subscriptions`, { ...subscription, fields }, app.token);
    // Where Meta has no such field, a changed id comes as a system message.
    await subscribe("messages,user_id_update").catch(() => subscribe("messages"));
    await resultOf(setup, `${accountId}/subscribed_apps`, {});
    return `WhatsApp now sends messages to ${setup.webhookUrl}.`;
  },
};

/** The app that the token belongs to, and the token by which the app speaks for itself. */
async function appOf(setup: Setup): Promise<{ id?: string; token: string }> {
  const { id } = await resultOf<{ id: string }>(setup, "app");
  return { id, token: `${id}|${setup.secrets.appSecret}` };
}
