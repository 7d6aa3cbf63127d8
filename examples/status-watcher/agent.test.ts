import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "./agent.ts";

test("the model is asked only when the status changes", async () => {
  const statuses = [200, 200, 503];
  const service = createServer((_request, response) => response.writeHead(statuses.shift() ?? 500).end());
  await once(service.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void service.close());
  const STATUS_URL = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
  const model = scriptedModel(["NO_REPLY", "It is down."]);
  const bot = testAgent(agent, { model, secrets: { STATUS_URL } });

  for (let check = 0; check < 3; check++) await bot.fire("status");

  expect(model.requests).toHaveLength(2);
  expect(model.requests[1]?.messages.at(-1)?.text).toMatch(/200.*503/s);
  expect((await bot.read("ops")).messages).toMatchObject([{ text: "It is down." }]);
});
