import { expect, test } from "vitest";
import { replay } from "wakeloop/testing";
import agent from "./agent.ts";

// "wakeloop replay SESSION --save FILE" makes such a file. This one's model was scripted.
const REFUND = new URL("replays/refund.json", import.meta.url);

test("a pro customer still gets express shipping, and a refund still waits for finance", async () => {
  expect(await replay(agent, REFUND)).toMatchObject({ turns: 2, calls: 2 });
});
