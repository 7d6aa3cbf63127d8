import { expect, test } from "vitest";
import { defineAgent } from "../../../../shared/index.ts";
import { forget, planForSession } from "../../../../shared/runtime/operate/forget.ts";
import { locate } from "../../../../shared/storage/directory.ts";
import { agentTool } from "../../../../shared/tools/index.ts";
import { serving } from "../waits/support.ts";

test("a sub-agent that begins just as its parent is forgotten goes with it", async () => {
  const { bot, agent } = serving({ tools: [agentTool(defineAgent({ name: "helper" }))] });
  const { inbox } = bot.host.cloud.queues;
  const [send, held] = [inbox.send.bind(inbox), []];
  inbox.send = (...args) => (args[1].includes('"kind":"task"') ? held.push(args) : send(...args));
  await bot.send('Call helper {"task":"Help."}');
  const { session } = JSON.parse(held[0][1]).message;

  const ports = bot.host.cloud.ports();
  const beginsMeanwhile = async (body, options) => {
    if (body.includes(session) && held.length > 0) {
      send(...held.pop());
      await bot.clock.advance(100);
    }
    await ports.work.send(body, options);
  };
  const plan = await planForSession(ports, agent, "http:test");
  await forget({ ...ports, work: { send: beginsMeanwhile } }, agent.name, plan);
  await bot.run();
  expect([held, (await locate(ports, { agent: agent.name, session })).exists]).toEqual([[], false]);
});

test("a sub-agent's answer ends its call, though its clock says that it is from before a forget", async () => {
  const { bot, ...served } = serving({ tools: [agentTool(defineAgent({ name: "helper" }))] });
  await bot.send("Hello.");
  const atMs = bot.clock.now();
  await served.forget("http:test");
  await bot.clock.advance(1000);
  const { inbox } = bot.host.cloud.queues;
  const send = inbox.send.bind(inbox);
  inbox.send = (id, body, ...rest) =>
    send(id, body.includes('"kind":"answer"') ? body.replace(/"atMs":\d+/, `"atMs":${atMs}`) : body, ...rest);
  expect(await bot.send('Call helper {"task":"Help."}')).toEqual([expect.stringContaining("Help.")]);
});
