import { expect, test } from "vitest";
import { CALLS_MAX } from "../../../shared/engine/calls.ts";
import { IMAGE_BYTES_MAX } from "../../../shared/engine/prompt/budget.ts";
import { IMAGES_MAX } from "../../../shared/runtime/http/enclosures.ts";
import { TEXT_CHARS_MAX } from "../../../shared/runtime/schedules/schedules.ts";
import { ATTACHMENTS_MAX } from "../../../shared/storage/files.ts";
import { chatOn } from "../../shared/channels/harness.ts";
import { platform } from "../../shared/channels/slack/fake.ts";
import { resultsIn, setUp, tool } from "../../support/agents.ts";
import { PNG } from "../../support/files.ts";

const picture = (name, size = PNG.length) => ({ name, kind: "image", bytes: Buffer.concat([PNG], size) });

test.each([
  [
    "attachments",
    Array.from({ length: ATTACHMENTS_MAX + 1 }, (_, index) => picture(`${index}.png`)),
    `${ATTACHMENTS_MAX}.png: I take ${ATTACHMENTS_MAX} attachments`,
  ],
  [
    "an image's size",
    [picture("fits.png", IMAGE_BYTES_MAX), picture("over.png", IMAGE_BYTES_MAX + 1)],
    "over.png: it is too large",
  ],
])("past the limit on %s, the reply names the file and the rest is kept", async (_name, files, problem) => {
  const { say, bot } = await chatOn(platform, () => "Seen.", { window: 100_000 });
  expect(await say("Look.", { files })).toEqual([expect.stringContaining(problem), "Seen."]);
  const kept = [...bot.host.cloud.blobs.objects.keys()].filter((key) => key.startsWith("bytes/"));
  expect(kept).toHaveLength(files.length - 1);
});

test("http takes images up to the limit", async () => {
  const { bot } = setUp(["Seen."], { window: 100_000 });
  const send = (count) => bot.send("Look.", { images: Array(count).fill(PNG.toString("base64")) });
  await expect(send(IMAGES_MAX + 1)).rejects.toThrow(`up to ${IMAGES_MAX}`);
  expect(await send(IMAGES_MAX)).toEqual(["Seen."]);
});

test("calls past the limit do not run, and the model is told", async () => {
  let runs = 0;
  const { bot, model } = setUp([Array(CALLS_MAX + 1).fill({ call: "work" }), "Done."], {
    tools: [tool("work", () => String(++runs))],
    window: 100_000,
  });
  await bot.send("Go.");
  expect(runs).toBe(CALLS_MAX);
  expect(resultsIn(model.requests[1]).at(-1)).toContain(`at most ${CALLS_MAX} calls`);
});

test("a schedule's text may be as long as the limit", async () => {
  async function* run(_input, { schedules }) {
    for (const chars of [TEXT_CHARS_MAX, TEXT_CHARS_MAX + 1]) {
      await schedules.create({ text: "a".repeat(chars), in: "3d" });
      yield "Made.";
    }
  }
  const { bot, model } = setUp([{ call: "plan" }, "Done."], { tools: [tool("plan", run)] });
  await bot.send("Go.");
  expect(resultsIn(model.requests[1])[0]).toMatch(
    new RegExp(`^Made\\.\\s+Error: .*up to ${TEXT_CHARS_MAX} characters`),
  );
});
