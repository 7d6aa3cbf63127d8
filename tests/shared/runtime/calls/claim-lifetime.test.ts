import { expect, test, vi } from "vitest";
import { settingsOf } from "../../../../infra/settings.ts";
import { toolReturn } from "../../../../shared/index.ts";
import { CLAIM_KEEP_MS } from "../../../../shared/storage/claims.ts";
import { resultsIn, setUp, tool } from "../../../support/agents.ts";

const claimsOf = ({ host }) =>
  [...host.cloud.table.partitions].flatMap(([pk, items]) => (pk.startsWith("claim#") ? [...items.values()] : []));

test("a claim expires, long after any message could come back", async () => {
  const { bot, agent } = setUp([{ call: "act" }, "Done."], { tools: [tool("act", () => "Acted.")] });
  await bot.send("Go.");
  const [{ expiresAtSeconds }] = claimsOf(bot);
  expect(expiresAtSeconds - bot.clock.now() / 1000).toBeGreaterThan(6 * settingsOf(agent).queues.work.retentionSeconds);
  expect(expiresAtSeconds - bot.clock.now() / 1000).toBeLessThanOrEqual(CLAIM_KEEP_MS / 1000 + 1);
});

test.each([
  ["a summary", () => toolReturn("The long form.", { summary: "Short." })],
  ["chunks", () => [toolReturn("A chunk.", { category: "map" })].values()],
  ["more than the prompt had room for", () => "word ".repeat(3000)],
  ["pages", () => "word ".repeat(100_000)],
])("one whose output has %s stays, so that it can be reopened", async (_what, run) => {
  const { bot } = setUp([{ call: "act" }, "Done."], { tools: [tool("act", run)] });
  await bot.send("Go.");
  expect(claimsOf(bot).map(({ expiresAtSeconds }) => expiresAtSeconds)).toEqual([undefined]);
});

test("a call whose outcome was lost and whose claim has expired does not run again", async () => {
  const run = vi.fn(() => "Acted.");
  const { bot, model } = setUp([{ call: "act" }, "Done."], { tools: [tool("act", run)] });
  const { queues, table } = bot.host.cloud;
  await bot.post("Go.");
  await bot.run(() => run.mock.calls.length > 0 && queues.inbox.messages.size > 0);
  queues.inbox.messages.clear();
  await bot.host.clock.tick(bot.clock.now() + CLAIM_KEEP_MS + 1000);
  for (const claim of claimsOf(bot)) await table.delete(claim);
  await bot.send("Well?");
  expect(run).toHaveBeenCalledOnce();
  expect(resultsIn(model.requests[1])).toEqual([expect.stringContaining("outcome is unknown")]);
});
