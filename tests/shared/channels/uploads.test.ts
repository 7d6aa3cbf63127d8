import { expect, test } from "vitest";
import { platform as discord } from "./discord/fake.ts";
import { platform as feishu } from "./feishu/fake.ts";
import { MB, serveApi } from "./harness.ts";
import { CHANNEL, platform as slack } from "./slack/fake.ts";
import { GROUP, platform as telegram } from "./telegram/fake.ts";
import { pictureOf, uploadOn } from "./uploads.ts";
import { platform as whatsapp } from "./whatsapp/fake.ts";

// What is particular to one platform. What they share is in uploads.ts.

test("Telegram: a file follows a group that has become a supergroup", async () => {
  const { send, fake } = await uploadOn(telegram, "group");
  fake.migrated.set(GROUP, -1002);
  await send();
  expect(fake.visible.at(-1)).toMatchObject({ chatId: -1002, file: { name: "table.csv" } });
});

test("Slack: no bytes go to an address that is not Slack's", async () => {
  const { send, fake } = await uploadOn(slack);
  const heard = [];
  fake.uploadUrl = await serveApi((request) => [200, heard.push(request)]);
  expect([(await send()).kind, heard]).toEqual(["refused", []]);
});

test("Slack: a file is sent though the history is closed, and refused where the bot is no member", async () => {
  const { send, fake } = await uploadOn(slack, "thread");
  fake.lacksHistory = true;
  expect((await send()).kind).toBe("sent");
  fake.outside.push(CHANNEL);
  expect((await send()).kind).toBe("refused");
});

test.each([
  ["files.getUploadURLExternal", "ratelimited", "retry"],
  ["files.getUploadURLExternal", "file_upload_size_restricted", "refused"],
  ["files.completeUploadExternal", "file_update_failed", "retry"],
  ["files.completeUploadExternal", "invalid_blocks", "refused"],
])("Slack: %s answering %s is a %s", async (method, error, kind) => {
  const { send, fake, files } = await uploadOn(slack);
  fake.errors[method] = error;
  expect([(await send()).kind, files()]).toEqual([kind, []]);
});

test("Discord: a file with no text before it ends the loading state, once", async () => {
  const { send, fake } = await uploadOn(discord, "group", { isFirst: true });
  fake.faults.push("lost-reply");
  await expect(send({ idempotencyKey: "same" })).rejects.toThrow();
  await send({ idempotencyKey: "same" });
  expect(fake.visible).toMatchObject([{ via: "original", file: { name: "table.csv" } }]);
  expect(fake.thinking()).toBe(0);
});

test("Discord: where the bot may not attach, a file is a follow-up for as long as the interaction lasts", async () => {
  const { send, fake, bot } = await uploadOn(discord, "group");
  fake.mayUpload = false;
  await send();
  expect(fake.visible.at(-1)).toMatchObject({ via: "follow-up", file: { name: "table.csv" } });
  await bot.clock.advance(15 * 60_000);
  expect(await send()).toEqual({ kind: "refused", reason: expect.stringContaining("Missing Permissions") });
  fake.mayUpload = true;
  await send();
  expect(fake.visible.at(-1).via).toBe("channel");
});

test("Feishu: an upload is made again with a new token, and goes to the chat if the question was recalled", async () => {
  const { send, fake } = await uploadOn(feishu, "group");
  fake.tokens.clear();
  fake.messages.clear();
  expect(await send()).toEqual({ kind: "sent" });
  expect(fake.visible.at(-1)).toMatchObject({ place: "group", file: { name: "table.csv" } });
});

test.each([
  ["application/json", 10, "sent"],
  ["image/svg+xml", 10, "sent"],
  ["application/pdf", 10, "sent"],
  ["audio/mpeg", 10, "sent"],
  ["application/zip", 10, "refused"],
  ["application/octet-stream", 10, "refused"],
  ["image/jpeg", 5 * MB + 1, "refused"],
  ["video/mp4", 16 * MB + 1, "refused"],
])("WhatsApp: %s of %i bytes is %s", async (mediaType, size, kind) => {
  const { send } = await uploadOn(whatsapp);
  expect((await send({ mediaType, bytes: new Uint8Array(size) })).kind).toBe(kind);
});

test("WhatsApp: only a picture in true colour is an image message", async () => {
  const { send, files } = await uploadOn(whatsapp);
  const jpeg = (channels) => ({
    ...{ mediaType: "image/jpeg", isPicture: true },
    bytes: Buffer.from(`ffd8ffe000040000ffc200110800100010${channels}`, "hex"),
  });
  for (const picture of [jpeg("03"), pictureOf({ colour: 2 }), jpeg("01"), jpeg("04"), pictureOf({ colour: 0 })])
    await send(picture);
  expect(files().map(({ isPicture }) => isPicture)).toEqual([true, true, false, false, false]);
});
