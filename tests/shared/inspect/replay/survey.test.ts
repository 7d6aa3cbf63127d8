import { expect, test } from "vitest";
import * as z from "zod";
import { waitFor } from "../../../../shared/index.ts";
import { RECENT_SESSIONS, surveySessions } from "../../../../shared/inspect/replay/survey.ts";
import { agentTool } from "../../../../shared/tools/index.ts";
import { tool } from "../../../support/agents.ts";
import { agentWith, calling, played, refund, storedIn } from "./support.ts";

const ASK = calling("refund", { id: "A-1" });
const desk = { approvalTo: "http:finance" };
const withDefault = z.object({ id: z.string(), all: z.boolean().default(true) });

test.each([
  ["its tool is gone", {}, [], /waits for approval, and that tool is gone/],
  ["its tool is kept from the person", {}, [refund({ when: () => false })], /no longer offered/],
  ["its input no longer fits", {}, [refund({ input: z.object({ order: z.string() }) })], /Invalid arguments.*order/],
  ["it would get another input", {}, [refund({ input: withDefault })], /other arguments than were approved/],
  ["the desk's tool has a new version", desk, [refund({ ...desk, version: "2" })], /another version/],
  ["it would be asked again", {}, [refund({ version: "2", input: withDefault })], undefined],
  ["only words have changed", desk, [refund({ ...desk, description: "Pays back." })], undefined],
])("a pending approval, when %s", async (_what, options, tools, cause) => {
  const { ports } = await played({ tools: [refund(options)] }, [ASK]);
  const { stranded } = await surveySessions(ports, agentWith({ tools, instructions: "Other words." }));
  expect(stranded).toEqual(cause ? [{ session: "http:test", causes: [expect.stringMatching(cause)] }] : []);
});

test("a wait for an event needs no tool, and one for a sub-agent does", async () => {
  const tools = [
    tool("hold", () => waitFor({ key: "k" })),
    agentTool(agentWith({ name: "helper", tools: [refund()] })),
  ];
  const { ports, bot } = await played({ tools }, [calling("hold")]);
  await bot.send(calling("helper", { task: ASK }), { session: "parent" });
  const { stranded } = await surveySessions(ports, agentWith({}));
  expect(stranded.map(({ session }) => session)).toEqual(["http:parent", expect.stringMatching(/^sub_agent:/)]);
});

test("it finds an old session that waits, replays only the latest others, and changes nothing", async () => {
  const { ports, bot } = await played({ tools: [refund({ approvalTimeoutSeconds: 7 * 86_400 })] }, [ASK]);
  await bot.clock.advance(3 * 86_400_000);
  for (let index = 0; index < RECENT_SESSIONS + 5; index++) await bot.send("Hello.", { session: `s${index}` });
  await bot.clock.advance(1000);
  for (const text of [ASK, "/approve"]) await bot.send(text, { session: "over" });
  const before = storedIn(bot);
  expect(await surveySessions(ports, agentWith({}))).toMatchObject({
    replayed: RECENT_SESSIONS + 1,
    stranded: [{ session: "http:test" }],
    breaks: [{ session: "http:over", kind: "tool-gone" }],
  });
  expect(storedIn(bot)).toBe(before);
});
