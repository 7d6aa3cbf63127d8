import { describe, expect, test } from "vitest";
import { toolReturn } from "../../../shared/index.ts";
import { tool } from "../../support/agents.ts";
import { PNG } from "../../support/files.ts";
import { chatOn, MB } from "./harness.ts";

const XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
const EVERY_BYTE = Buffer.from([...Array(256).keys(), ...Buffer.from("\r\n--\r\n\n\r")]);
const SENT = { kind: "sent" };
const REFUSED = { kind: "refused", reason: expect.any(String) };

/** The head of a PNG, which is all that a platform's rules turn on. */
export function pictureOf({ width = 800, height = 600, colour = 6, size = PNG.length } = {}) {
  const bytes = Buffer.concat([PNG], size);
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  bytes.set([8, colour], 24);
  return { name: "chart.png", mediaType: "image/png", bytes, isPicture: true };
}

/** A chat in which the agent has just answered. `send` hands its courier a file for the same place, as `step` would. */
export async function uploadOn(platform, place, { isFirst = false } = {}) {
  const chat = await chatOn(platform, ["Here it is."]);
  const { fake, bot, courier, context: ctx } = chat;
  await chat.deliver(fake.message({ user: "ana", isAddressed: true, text: "The file, please.", place }));
  const [{ incoming }] = chat.queued();
  const { target, detail } = (await courier.resolve?.(incoming, ctx())) ?? incoming;
  if (!isFirst) await bot.run();
  let count = 0;
  const usual = { name: "table.csv", mediaType: "text/csv", bytes: EVERY_BYTE, isPicture: false };
  return {
    ...chat,
    send: (file) =>
      courier.sendFile({ to: { target, detail, isFirst }, idempotencyKey: `r1_f${++count}`, ...usual, ...file }, ctx()),
    files: () => fake.visible.flatMap(({ file }) => file ?? []),
  };
}

/** What every platform that takes files must do. */
export function uploads(platform) {
  const can = (feature) => platform.can.includes(feature);
  if (!can("uploads")) return;
  const places = ["direct", can("groups") && "group", can("threads") && "thread"].filter(Boolean);

  describe("sending files", () => {
    test.each(places)("a file follows the text in a %s chat, byte for byte", async (place) => {
      const { send, fake } = await uploadOn(platform, place);
      // A view into a larger buffer, as a stored file's bytes may be.
      const bytes = new Uint8Array([9, ...EVERY_BYTE, 9]).subarray(1, -1);
      expect(await send({ bytes })).toEqual(SENT);
      expect(fake.visible).toMatchObject([
        { place, text: "Here it is." },
        { place, file: { name: "table.csv", bytes: EVERY_BYTE, isPicture: false } },
      ]);
      expect(fake.visible[1].threadTs).toBe(fake.visible[0].threadTs);
    });

    test.each(places)(
      "a tool's files reach a %s chat through the engine, once each and after the answer",
      async (place) => {
        const picture = pictureOf().bytes;
        const report = tool("report", function* () {
          yield toolReturn(EVERY_BYTE, { category: "file", name: "résumé 1.csv" });
          yield toolReturn(picture, { category: "file", name: "chart.png", asPicture: true });
        });
        const { say, fake, bot } = await chatOn(platform, [{ call: "report" }, "Here it is."], { tools: [report] });
        await say("The report, please.", { place });
        bot.crash();
        await bot.run();
        expect(fake.visible).toMatchObject([
          { place, text: "Here it is." },
          { place, file: { name: "résumé 1.csv", bytes: EVERY_BYTE, isPicture: false } },
          { place, file: { bytes: picture, isPicture: true } },
        ]);
      },
    );

    test("a tool's file that cannot be uploaded arrives as a link to it", async () => {
      const empty = tool("empty", () => toolReturn("", { category: "file", name: "none.csv" }));
      const { say } = await chatOn(platform, [{ call: "empty" }, "Here it is."], { tools: [empty] });
      expect(await say("The report, please.")).toEqual([
        "Here it is.",
        expect.stringMatching(/none\.csv.*link works for 7 days/s),
      ]);
    });

    test("a name arrives as it is", async () => {
      const { send, files } = await uploadOn(platform);
      const names = ["résumé 1.csv", "报告.xlsx", "Q1 (50% + tax).v2.csv", "README", "@everyone.csv", 'say "hi".csv'];
      for (const name of names)
        await send({ name, mediaType: name.endsWith("xlsx") ? XLSX : "text/csv; charset=utf-8" });
      const kept = platform.name === "telegram" ? names.with(-1, "say  hi .csv") : names;
      expect(files().map(({ name }) => name)).toEqual(kept);
    });

    test("a picture is shown as one, and a PNG that is a file keeps its bytes and its name", async () => {
      const { send, files } = await uploadOn(platform);
      const picture = pictureOf();
      expect([await send(picture), await send({ ...picture, isPicture: false })]).toEqual([SENT, SENT]);
      expect(files()).toMatchObject([{ isPicture: true }, { name: "chart.png", bytes: picture.bytes }]);
      // Slack and Discord have one way for both, which shows a picture and keeps it.
      expect(files()[1].isPicture).toBe(["slack", "discord"].includes(platform.name));
    });

    test("a picture of a shape that the platform does not show still arrives", async () => {
      const { send, files } = await uploadOn(platform);
      const picture = pictureOf({ width: 13_000, height: 100, colour: 3 });
      expect(await send(picture)).toEqual(SENT);
      expect(files()).toMatchObject([{ name: "chart.png", bytes: picture.bytes }]);
    });

    test("a large picture arrives whole as a file, or is refused where it is past the limit", async () => {
      const { send, files } = await uploadOn(platform);
      const picture = pictureOf({ size: 10 * MB + 1 });
      const isTooLarge = ["discord", "whatsapp"].includes(platform.name);
      expect(await send(picture)).toEqual(isTooLarge ? REFUSED : SENT);
      expect(files().map(({ bytes }) => bytes.equals(picture.bytes))).toEqual(isTooLarge ? [] : [true]);
    });

    test("an empty file is refused with no request", async () => {
      const { send, fake } = await uploadOn(platform);
      fake.calls.length = 0;
      expect([await send({ bytes: new Uint8Array() }), fake.calls]).toEqual([REFUSED, []]);
    });

    test("a rate limit asks for another try, and a lasting failure does not", async () => {
      const { send, fake, bot, files } = await uploadOn(platform);
      fake.faults.push("rate-limit");
      expect(await send()).toMatchObject({ kind: "retry", afterMs: expect.any(Number) });
      await bot.clock.advance(30_000);
      fake.faults.push("permanent", "permanent");
      expect([await send(), files()]).toEqual([REFUSED, []]);
    });

    test.each(places)("a repeat in a %s chat doubles only where the platform cannot tell", async (place) => {
      const { send, fake, files } = await uploadOn(platform, place);
      fake.faults.push("lost-reply");
      await expect(send({ idempotencyKey: "same" })).rejects.toThrow();
      expect(await send({ idempotencyKey: "same" })).toEqual(SENT);
      const shown = can("idempotentUpload") ? 1 : 2;
      expect(files()).toHaveLength(shown);
      await send({ idempotencyKey: "another" });
      expect(files()).toHaveLength(shown + 1);
    });

    if (can("uploadScope"))
      test("without the scope, a file and a picture are refused", async () => {
        const { send, fake } = await uploadOn(platform);
        fake.mayUpload = false;
        const refused = { kind: "refused", reason: expect.stringMatching(/scope/) };
        expect([await send(), await send(pictureOf())]).toEqual([refused, refused]);
      });
  });
}
