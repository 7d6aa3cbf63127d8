import { expect, test } from "vitest";
import { chatOn } from "../../channels/harness.ts";
import { platform } from "../../channels/telegram/fake.ts";

/** Plays a turn whose model writes for ten seconds, and whose platform gives these answers to the first previews. */
async function previewing(answers, { isCrashed = false } = {}) {
  const write = async (_request, stream) => {
    for (let words = 1; words <= 20; words++) {
      stream("word ".repeat(words));
      await bot.host.clock.sleep(500);
    }
    return "Done.";
  };
  const { bot, fake, deliver } = await chatOn(platform, write);
  const [previews, cleared, requests] = [[], [], []];
  bot.host.couriers.telegram = {
    send: async () => ({ kind: "sent" }),
    preview: async ({ handle }) => answers[previews.push({ handle, atMs: bot.clock.now() }) - 1] ?? {},
    clearPreview: async (_to, handle) => void cleared.push(handle),
  };
  bot.host.faultAt = ({ action }) => void (action.endsWith(" live") && requests.push(action));
  await deliver(fake.message({ user: "ana", text: "Go." }));
  await bot.clock.advance(8000);
  const meanwhile = [...requests];
  if (isCrashed) bot.crash();
  await bot.clock.advance(300_000);
  return { previews, cleared, meanwhile };
}

test("an answer's previews use the table once, however many follow", async () => {
  const { previews, cleared, meanwhile } = await previewing([{ handle: "first" }]);
  expect(previews.length).toBeGreaterThan(7);
  expect([meanwhile, cleared]).toEqual([["get live", "put live"], ["first"]]);
});

test("a handle that comes with a later preview outlives its step, and is cleared", async () => {
  const { previews, cleared } = await previewing([{}, {}, { handle: "late" }], { isCrashed: true });
  expect([previews.at(-1).handle, cleared]).toEqual(["late", ["late"]]);
});

test("a wait that the platform asks of a later preview outlives its step", async () => {
  const { previews } = await previewing([{}, {}, { waitMs: 200_000 }], { isCrashed: true });
  expect(previews).toHaveLength(3);
});
