import { defineAgent, secret } from "wakeloop";
import { http } from "wakeloop/channels";
import { addItem, showList } from "./list.ts";

export default defineAgent({
  name: "shopping",
  instructions: "You keep a household's shopping list. Be brief.",
  tools: [addItem, showList],
  channels: [http({ token: secret("WAKELOOP_TOKEN") })],
});
