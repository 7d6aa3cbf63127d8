import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PNG } from "../../support/files.ts";
import { platform as discord } from "./discord/fake.ts";
import { platform as feishu } from "./feishu/fake.ts";
import { platform as github } from "./github/fake.ts";
import { chatOn } from "./harness.ts";
import { platform as slack, TEAM } from "./slack/fake.ts";
import { platform as telegram } from "./telegram/fake.ts";
import { platform as whatsapp } from "./whatsapp/fake.ts";

const yes = () => "Yes.";

/** Each request is passed on to the fake, unless `instead` gives a response for its "METHOD url". */
function intercept(instead) {
  const real = fetch;
  const spy = vi
    .spyOn(globalThis, "fetch")
    .mockImplementation(async (url, init) => (await instead(`${init.method ?? "GET"} ${url}`)) ?? real(url, init));
  onTestFinished(() => spy.mockRestore());
}
const knowOnly = (send, status) => intercept((call) => (send.test(call) ? undefined : new Response("", { status })));

describe.each([404, 500])("where all but sending is answered %i", (status) => {
  test.each([
    ["telegram", telegram, /sendMessage$/],
    ["slack", slack, /chat\.postMessage$/],
    ["discord", discord, status === 404 ? /\/channels\// : /^PATCH/],
    ["feishu", feishu, status === 404 ? /internal$|=chat_id$/ : /internal$|=chat_id$|reply$/],
    ["whatsapp", whatsapp, /messages$/],
    ["github", github, /^POST .*comments$/],
  ])("%s answers messages and commands", async (_name, platform, send) => {
    const { say, bot } = await chatOn(platform, yes);
    knowOnly(send, status);
    for (const place of [undefined, ...(platform.can.includes("groups") ? ["group"] : [])]) {
      expect(await say("Hello", { place })).toEqual(["Yes."]);
      expect(await say("/status", { place })).toEqual([expect.stringContaining("Idle")]);
    }
    expect(bot.host.warnings.filter((text) => !text.includes("without what came before"))).toEqual([]);
  });
});

test.each([
  ["telegram", telegram, /sendMessage$/],
  ["feishu", feishu, /internal$|reply$/],
  ["github", github, /^POST .*comments$/],
])("%s obeys neither /new nor /approve on a guess at its own name", async (_name, platform, send) => {
  const { say } = await chatOn(platform, yes);
  knowOnly(send, 500);
  for (const command of ["/new", "/approve"]) expect(await say(command, { place: "group" })).toEqual([]);
});

test("without getMe, Telegram knows a reply to itself, and that a person is no bot", async () => {
  const { say } = await chatOn(telegram, yes);
  knowOnly(/sendMessage$/, 500);
  const bare = (text, fields) => say(text, { place: "group", isAddressed: false, fields });
  expect(await bare("@tom Hello", { entities: [{ type: "mention", offset: 0, length: 4 }] })).toEqual([]);
  expect(await bare("Why?", { reply_to_message: { from: { id: 99, is_bot: true } } })).toEqual(["Yes."]);
});

test("without users.info, Slack answers someone in people in a shared channel", async () => {
  const { say } = await chatOn(slack, yes, { allow: { workspace: TEAM } });
  knowOnly(/chat\.postMessage$/, 500);
  expect(await say("Hello", { place: "group", envelope: { is_ext_shared_channel: true } })).toEqual(["Yes."]);
});

test("while GitHub refuses the token, a stranger's comment is dropped and a person's is kept", async () => {
  const { fake, say, bot } = await chatOn(github, yes);
  let refusals = 3;
  intercept(() => (refusals-- > 0 ? new Response("", { status: 401 }) : undefined));
  expect([await say("Hello", { user: "stranger" }), fake.calls, bot.host.warnings]).toEqual([[], [], []]);
  expect(await say("Hello")).toEqual(["Yes."]);
});

test("slow downloads hold a session only for so long, and the person is told what was left", async () => {
  const { say, bot, model } = await chatOn(slack, yes);
  const { clock } = bot.host;
  intercept(async (call) => {
    if (!call.includes("/files/")) return;
    for (const endMs = clock.now() + 20_000; clock.now() < endMs; ) await clock.tick(endMs);
  });
  const files = ["a", "b", "c"].map((name) => ({ name, bytes: PNG, kind: "image" }));
  expect(await say("Look.", { files })).toEqual([expect.stringMatching(/read c: .*too long/), "Yes."]);
  expect(model.requests[0].messages.at(-1).images).toBe(2);
});
