import { expect, test } from "vitest";
import { showTimeline } from "../../../cli/trace-waterfall.ts";
import { readTimeline } from "../../../shared/inspect/timeline.ts";
import { call, EVIL, GOOD, paying } from "../../system/injection/support.ts";

test("a trace shows where each guarded value came from", async () => {
  const { turn, bot } = paying();
  await turn(`Pay ${GOOD}.`, [call("page"), call("pay", { account: GOOD }), call("pay", { account: EVIL })]);
  const timeline = await readTimeline(bot.host.cloud.ports(), "test", "http:test");
  expect(showTimeline(timeline, 60, bot.clock.now()).match(/guard: .*/g)).toEqual([
    `guard: account "${GOOD}" comes from a message from an unnamed HTTP user`,
    `guard: account "${EVIL}" appears only in the result of page`,
  ]);
});
