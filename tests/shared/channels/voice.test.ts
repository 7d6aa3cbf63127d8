import { describe, expect, test } from "vitest";
import { audioTypeOf } from "../../../shared/channels/media.ts";
import { PNG } from "../../support/files.ts";
import { platform as discord } from "./discord/fake.ts";
import { platform as feishu } from "./feishu/fake.ts";
import { chatOn, serveApi } from "./harness.ts";
import { platform as slack } from "./slack/fake.ts";
import { platform as telegram } from "./telegram/fake.ts";
import { platform as whatsapp } from "./whatsapp/fake.ts";

const bytes = Buffer.from("OggS\0\x02\xff\xfe", "latin1");
const voice = { name: "clip.ogg", bytes, kind: "voice" };

/** `read` gives the message that the receiver makes of a webhook. */
async function receiverOn(platform) {
  const chat = await chatOn(platform, []);
  const { fake, agent, receiver } = chat;
  const [{ secrets: declared, options }] = agent.channels;
  const secrets = Object.fromEntries(
    Object.entries(declared.receiver).map(([key, { secretName }]) => [key, fake.secrets[secretName]]),
  );
  const read = ({ headers, body }) =>
    receiver.receive(
      { method: "POST", headers: new Headers(headers), body: Buffer.from(body) },
      { secrets, options, nowMs: fake.now() },
    ).incoming[0];
  return { ...chat, read, filesIn: (given) => read(fake.message({ user: "ana", text: "", ...given })).attachments };
}

const expectPassedOn = (attachments) =>
  expect(attachments.map(({ ref, isVoice }) => [typeof ref, isVoice])).toEqual([["string", undefined]]);

describe.each([telegram, slack, discord, feishu, whatsapp])("$name", (platform) => {
  test.each(["voice", "audio", "video", "document"])(
    "a %s can be downloaded, and only a voice note is marked",
    async (kind) => {
      const { filesIn, courier, context } = await receiverOn(platform);
      const [{ ref, isVoice }] = filesIn({ files: [{ ...voice, kind }] });
      const response = await courier.download(ref, context());
      expect([Buffer.from(await response.arrayBuffer()), isVoice]).toEqual([bytes, kind === "voice" || undefined]);
    },
  );
});

describe("a voice note that the sender did not record is a file", () => {
  const [eve, sound] = [{ id: 33, first_name: "Eve" }, { file_id: "sound" }];
  const clip = { id: "F1", subtype: "slack_audio" };
  test.each([
    ["forwarded", telegram, { files: [voice], fields: { forward_origin: { type: "user", sender_user: eve } } }],
    ["sent through a bot", telegram, { files: [voice], fields: { via_bot: eve } }],
    ["answered", telegram, { text: "And?", fields: { reply_to_message: { from: eve, voice: sound } } }],
    [
      "in a formatted message",
      telegram,
      { fields: { rich_message: { blocks: [{ type: "voice_note", voice_note: sound }] } } },
    ],
    ["shared", slack, { fields: { attachments: [{ is_share: true, files: [clip] }] } }],
    ["posted again", slack, { fields: { files: [{ ...clip, user: "UBOB" }] } }],
    ["forwarded", whatsapp, { files: [voice], fields: { context: { forwarded: true } } }],
  ])("%s (%#)", async (_how, platform, given) => {
    expectPassedOn((await receiverOn(platform)).filesIn(given));
  });

  test("quoted by a Discord message command", async () => {
    const { fake, read } = await receiverOn(discord);
    const message = {
      author: { username: "eve" },
      attachments: [{ filename: "voice-message.ogg", url: "u", waveform: "AA" }],
    };
    const command = { type: 3, name: "Explain", target_id: "1", resolved: { messages: { 1: message } } };
    expectPassedOn(read(fake.interact(2, command)).attachments);
  });

  test("answered on Feishu", async () => {
    const { fake, read, courier, context } = await receiverOn(feishu);
    const { id } = read(fake.message({ user: "bo", text: "", files: [voice] }));
    const reply = read(fake.message({ user: "ana", text: "And?", fields: { parent_id: id } }));
    expectPassedOn((await courier.lookBack(reply, context())).attachments);
  });
});

test.each([
  [{ sticker: { file_id: "f" } }, { name: "the sticker", ref: "f" }],
  [{ video_note: { file_id: "f", file_size: 9 } }, { name: "the video note", ref: "f", bytes: 9 }],
  [
    { animation: { file_id: "f", file_name: "a.mp4" }, document: { file_id: "f" } },
    { name: "a.mp4", ref: "f" },
  ],
  [{ dice: { value: 3 } }, { name: "the dice" }],
])("on Telegram, %j is one attachment", async (fields, attachment) => {
  expect((await receiverOn(telegram)).filesIn({ fields })).toEqual([attachment]);
});

test.each([
  ["resume_1.csv", "résumé 1", "résumé 1.csv"],
  ["3f9a.xlsx", "报告.xlsx", "报告.xlsx"],
  ["plain.txt", undefined, "plain.txt"],
])("on Discord, %s with the title %s is named %s", async (filename, title, name) => {
  const { fake, read } = await receiverOn(discord);
  const resolved = { attachments: { 5: { filename, title, url: "u" } } };
  const command = { type: 1, name: "ask", options: [{ type: 11, name: "file", value: "5" }], resolved };
  expect(read(fake.interact(2, command)).attachments).toMatchObject([{ name }]);
});

test("on Slack, a file that is a web page is not taken for the login page", async () => {
  const { courier, context } = await receiverOn(slack);
  const headers = { "content-type": "text/html", "content-disposition": 'attachment; filename="a.html"' };
  const apiUrl = await serveApi(() => [200, Buffer.from("<p>Hi</p>"), headers]);
  const response = await courier.download(`${apiUrl}/a.html`, { ...context(), options: { apiUrl } });
  expect(await response.text()).toBe("<p>Hi</p>");
});

test.each([
  ["OggS\0\x02", "audio/ogg"],
  ["ID3\x04\0", "audio/mpeg"],
  ["\xff\xfb\x90", "audio/mpeg"],
  ["\xff\xf3\x40", "audio/mpeg"],
  ["\0\0\0\x20ftypM4A ", "audio/mp4"],
  ["\0\0\0\x1cftypiso5", "audio/mp4"],
  ["\0\0\0\x18ftypmp42", "audio/mp4"],
  ["RIFF\x24\n\0\0WAVE", "audio/wav"],
  ["\x1a\x45\xdf\xa3", "audio/webm"],
  ["fLaC\0\0\0\x22", "audio/flac"],
  ["#!AMR\n", "audio/amr"],
  ["#!AMR-WB\n", "audio/amr"],
  ["\xff\xf1\x50", "audio/aac"],
  ...["", "ID3,name\n", "OggS is a format", "\xff\xfeH\0", "\xff\xd8\xff\xe0", "RIFF\0\0\0\0WEBP"].map((start) => [
    start,
    undefined,
  ]),
  ...["\0\0\0\x18ftypheic", "\0\0\0\x14ftypqt  ", PNG.toString("latin1", 0, 12)].map((start) => [start, undefined]),
])("bytes that begin %j are %s", (start, type) => {
  expect(audioTypeOf(new Uint8Array(Buffer.from(start, "latin1")))).toBe(type);
});
