import { defineAgent, secret } from "wakeloop";
import { http, telegram } from "wakeloop/channels";
import { clearList } from "./clear.ts";
import { addItem, showList } from "./list.ts";

export default defineAgent({
  name: "shopping",
  instructions: "You keep a household's shopping list. Be brief.",
  tools: [addItem, showList, clearList],
  channels: [
    http({ token: secret("WAKELOOP_TOKEN") }),
    telegram({ token: secret("TELEGRAM_TOKEN"), webhookSecret: secret("TELEGRAM_WEBHOOK_SECRET") }),
  ],
  people: { me: { ids: ["telegram:123456789"], owner: true } },
});
