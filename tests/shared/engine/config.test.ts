import { expect, test } from "vitest";
import { channel } from "../../../shared/channels/index.ts";
import { turnConfig } from "../../../shared/engine/config.ts";
import { agentWith, drive, inBurst, message } from "./drive.ts";

test.each([
  ["someone who is listed", "chat:ana", undefined, undefined],
  ["anyone else on an open channel", "chat:eve", undefined, 100],
  ["either, where the agent sets one", "chat:eve", 7, 7],
])("a turn has the daily limit of its own person: %s", (_who, id, tokensPerPersonPerDay, limit) => {
  const agent = agentWith({
    channels: [channel({ name: "chat", module: "./unused.ts", allow: "anyone" })],
    people: { ana: { ids: ["chat:ana"] } },
    limits: { tokensPerDay: 1000, tokensPerPersonPerDay },
  });
  const { state } = drive([inBurst(message("Hi.", { sender: { id } }))], agent);
  expect(turnConfig(agent, state).limits.tokensPerPersonPerDay).toBe(limit);
});
