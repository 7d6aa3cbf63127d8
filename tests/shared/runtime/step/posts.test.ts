import { describe, expect, test } from "vitest";
import { channel } from "../../../../shared/channels/index.ts";
import { setUp, tool } from "../../../support/agents.ts";
import { platform as discord } from "../../channels/discord/fake.ts";
import { platform as feishu } from "../../channels/feishu/fake.ts";
import { platform as github } from "../../channels/github/fake.ts";
import { chatOn } from "../../channels/harness.ts";
import { platform as slack } from "../../channels/slack/fake.ts";
import { platform as telegram } from "../../channels/telegram/fake.ts";
import { platform as whatsapp } from "../../channels/whatsapp/fake.ts";

const tools = [
  tool("tell", ({ to }, { neural }) => neural.send(to, "The build is red."), {
    input: { type: "object" },
    mergeContext: true,
  }),
];
const script = ({ messages }) => {
  const { role, text } = messages.at(-1);
  return role === "tool"
    ? "Told."
    : text.startsWith("Tell ")
      ? { call: "tell", input: { to: text.slice(5) } }
      : "It is red.";
};
const BOUNCED = expect.stringMatching(/^E_UNDELIVERED: The message that I sent to `.+` did not arrive/);

describe.each([telegram, slack, discord, feishu, whatsapp, github])("a tool's message on $name", (platform) => {
  /** The name of a session in which nobody has written: the webhook that would have begun it is dropped. */
  async function unwritten(place) {
    const chat = await chatOn(platform, script, { tools });
    await chat.deliver(chat.fake.message({ user: "ana", isAddressed: true, text: "Hello.", place }));
    const [{ session }] = chat.queued();
    chat.bot.host.cloud.queues.inbox.messages.clear();
    return { ...chat, session };
  }
  const places = [undefined, ...(platform.can.groups ? ["group"] : []), ...(platform.can.threads ? ["thread"] : [])];

  test.each(places)("reaches a chat in which nobody has written: %s", async (place) => {
    const { bot, session, texts } = await unwritten(place);
    expect(await bot.send(`Tell ${session}`)).toEqual(["Told."]);
    expect(texts().at(-1)).toBe("It is red.");
  });

  test("that the platform refuses is reported to the session that sent it", async () => {
    const { bot, fake, session } = await unwritten();
    fake.faults.push("permanent");
    expect((await bot.send(`Tell ${session}`)).sort()).toEqual([BOUNCED, "Told."]);
  });
});

describe("on a channel of one's own", () => {
  function withCourier(courier) {
    const [{ bot, model }, sent] = [
      setUp(script, { tools, channels: [channel({ name: "chat", module: "unused" })] }),
      [],
    ];
    bot.host.couriers.chat = {
      send: async ({ to, text }) => sent.push([to.target, text]) && { kind: "sent" },
      ...courier,
    };
    return { bot, model, sent };
  }

  test.each([
    [undefined, "room"],
    [async () => ({ conversation: "42", target: "number 42" }), "number 42"],
  ])("it goes where the courier says", async (reach, target) => {
    const { bot, sent } = withCourier({ reach });
    await bot.send("Tell chat:room");
    expect(sent).toEqual([[target, "It is red."]]);
  });

  test("a chat that cannot be found costs no request, and the sender is told without the platform's words", async () => {
    const { bot, model } = withCourier({ reach: () => Promise.reject(new Error("token xoxb-1 has no scope")) });
    const replies = await bot.send("Tell chat:room");
    expect(replies.sort()).toEqual([BOUNCED, "Told."]);
    expect([model.requests.length, replies.join().includes("xoxb")]).toEqual([2, false]);
    expect(bot.host.warnings).toEqual([expect.stringContaining("has no scope")]);
  });
});
