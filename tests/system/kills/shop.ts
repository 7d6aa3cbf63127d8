import { agentSource } from "../../support/processes.ts";

export const HEARTBEATS = ["a", "b", "c", "d", "e", "f"];
/** Printed between the start of a charge and its end. */
export const CHARGING = "[charging]";
export const STOCK = ["Shelf 1.", "Shelf 2.", "Shelf 3."];

/** An agent whose `charge` writes its start and its end to a ledger in `folder`, which nothing of Wakeloop's touches. */
export function shopSource(model, folder) {
  const prelude = `import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import * as z from "zod";
const folder = ${JSON.stringify(folder)};
const enter = (line) => appendFileSync(folder + "/ledger", line + "\\n");`;
  const tools = `
    defineTool({
      name: "charge", description: "Charges for an order.", input: z.object({ order: z.string() }), timeoutSeconds: 5,
      async run({ order }) {
        enter("start " + order);
        process.stdout.write("${CHARGING}");
        await setTimeout(150);
        enter("end " + order);
        return "Charged.";
      },
    }),
    defineTool({
      name: "stock", description: "Counts the stock.", idempotent: true, timeoutSeconds: 5,
      async *run(_input, { cursor = 0 }) {
        for (const [index, shelf] of ${JSON.stringify(STOCK)}.entries()) {
          if (index < cursor) continue;
          await setTimeout(10);
          yield toolReturn(shelf, { cursor: index + 1 });
        }
      },
    })`;
  const options = `heartbeats: ${JSON.stringify(HEARTBEATS)}.map((name) => heartbeat({
    name, every: "30m", to: "http:watch-" + name, prompt: "Report.", check: () => readFileSync(folder + "/" + name, "utf8"),
  })),`;
  return agentSource({ prelude, tools, model, options });
}

/** Charges once for each order that it can see, counts the stock, and then names them all. */
export function shopkeeper({ messages }) {
  const said = messages.filter(({ role }) => role === "user").map(({ content }) => content);
  const orders = said.join("\n").match(/order-\d+-\d+/g) ?? [];
  const calls = messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function));
  const order = orders.find((each) => !calls.some((call) => call.arguments.includes(`"${each}"`)));
  if (order !== undefined) return { call: "charge", input: { order } };
  return calls.at(-1)?.name === "charge" ? { call: "stock" } : `Done: ${orders.map((each) => `${each};`).join(" ")}`;
}
