import { expect, test } from "vitest";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { pdfWith } from "../../support/files.ts";
import { folderWith } from "../../support/folders.ts";
import { dev, until } from "../../support/processes.ts";
import { strictModel, textOf } from "../../support/strict-model.ts";

const WORDS = Array.from({ length: 4000 }, (_, index) => `word${index}`);

function sourceOf(name, fake, model) {
  const { secrets, options } = fake.channel({});
  const named = Object.entries({ ...secrets.receiver, ...secrets.courier }).map(
    ([option, { secretName }]) => `${option}: secret("${secretName}")`,
  );
  return `import { defineAgent, defineTool, secret } from "wakeloop";
import { ${name} } from "wakeloop/channels";
export default defineAgent({
  name: "test",
  model: { id: "strict", baseUrl: "${model.url}", contextTokens: 32_000 },
  tools: [defineTool({ name: "pay", description: "Pay it.", approval: "always", run: () => "Paid." })],
  channels: [${name}({ ${named.join(", ")}, ...${JSON.stringify(options)} })],
  people: { ana: { ids: ["${name}:${fake.users.ana}"] } },
});`;
}

test("a PDF leads to an approval, and a kill in mid-reply repeats at most the part in flight", async () => {
  const name = "telegram";
  const fake = await platform.start();
  const model = await strictModel((_request, count) => (count === 1 ? { call: "pay" } : WORDS.join(" ")));
  const cwd = folderWith({ "agent.ts": sourceOf(name, fake, model) });
  const first = await dev(cwd, fake.secrets);
  const deliver = async ({ url }, { headers, body }) => {
    const response = await fetch(`${url}/webhooks/${name}`, { method: "POST", headers, body });
    expect(response.status).toBe(200);
  };

  const files = [{ name: "bill.pdf", bytes: pdfWith("You owe 4711."), kind: "document" }];
  await deliver(first, fake.message({ user: "ana", text: "", files }));
  const request = await until(() => fake.visible.find(({ buttons }) => buttons?.length > 0));
  expect(textOf(model.requests[0])).toContain("You owe 4711.");

  // As soon as the platform has the reply's first part, and before the agent has stored a receipt.
  fake.visible.push = (message) => {
    queueMicrotask(() => message.text.includes("word0") && first.child.kill("SIGKILL"));
    return Array.prototype.push.call(fake.visible, message);
  };
  await deliver(first, fake.press(request, request.buttons[0], "ana"));
  await first.ended;
  const second = await dev(cwd, fake.secrets);
  const parts = () => fake.visible.map(({ text }) => text).filter((text) => text.includes("word"));
  await until(() => parts().at(-1).endsWith(WORDS.at(-1)));

  const unique = [...new Set(parts())];
  expect(unique.join(" ").match(/word\d+/g)).toEqual(WORDS);
  expect(parts().length - unique.length).toBeLessThanOrEqual(1);
  expect([model.requests.length, model.refusals, fake.refusals]).toEqual([2, [], []]);
  expect(textOf(model.requests[1])).toContain("Paid.");
  const output = [first, second].map(({ stdout, stderr }) => stdout + stderr).join();
  for (const value of Object.values(fake.secrets)) expect(output).not.toContain(value);
  await second.kill("SIGTERM");
});
