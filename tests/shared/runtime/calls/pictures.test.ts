import { expect, onTestFinished, test } from "vitest";
import { testAgent } from "../../../../infra/testing/index.ts";
import { defineAgent, toolReturn } from "../../../../shared/index.ts";
import { setUp, tool } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { strictModel } from "../../../support/strict-model.ts";

const image = (origin) => toolReturn(origin, { category: "image" });
const shooting = (count, options) =>
  tool("shoot", () => Array.from({ length: count }, () => image(PNG)).values(), options);

async function resultFrom(shoot, window = 64_000) {
  const { bot, model } = setUp([{ call: "shoot" }, "Done."], { tools: [shoot], window });
  await bot.send("Look.");
  return model.requests[1].messages.at(-1);
}

test.each([
  ["bytes", () => PNG],
  ["a Blob", () => new Blob([PNG])],
  ["a Response", () => new Response(PNG)],
])("an image given as %s reaches the model", async (_form, origin) => {
  expect(await resultFrom(tool("shoot", () => image(origin())))).toEqual({
    role: "tool",
    text: "[Image 1]",
    images: 1,
  });
});

test.each([
  [Buffer.from("II*\0"), /no PNG, JPEG, GIF or WebP/],
  [Buffer.concat([PNG, Buffer.alloc(5 * 1024 * 1024)]), /not shown: an image of over 5,242,880 bytes/],
  ["iVBORw0KGgo=", /^Error: .*must be bytes/],
])("one that cannot be shown is named (%#)", async (origin, words) => {
  expect(await resultFrom(tool("shoot", () => image(origin)))).toEqual({
    role: "tool",
    text: expect.stringMatching(words),
  });
});

test("those past the limit of a call, or of a small window, are named", async () => {
  expect(await resultFrom(shooting(9))).toMatchObject({ images: 8, text: expect.stringContaining("past the 8") });
  expect(await resultFrom(shooting(3), 8000)).toMatchObject({
    images: 2,
    text: expect.stringContaining("after image 2"),
  });
});

test("a prompt holds the latest eight, and says which results had more", async () => {
  const { bot, model } = setUp([{ call: "shoot" }, { call: "shoot" }, "Done."], {
    tools: [shooting(5)],
    window: 64_000,
  });
  await bot.send("Look.");
  expect(model.requests[2].messages.filter(({ role }) => role === "tool")).toMatchObject([
    { images: 3, text: expect.stringContaining("2 more images before these") },
    { images: 5 },
  ]);
});

test("a model that refuses them is asked again without, and the person is told", async () => {
  const { bot, model } = setUp([{ call: "shoot" }, { fail: "No images.", status: 400 }, "Done."], {
    tools: [shooting(1)],
  });
  expect(await bot.send("Look.")).toEqual([expect.stringMatching(/^E_IMAGE_REFUSED/), "Done."]);
  expect(model.requests[2].messages.at(-1)).toEqual({ role: "tool", text: expect.stringContaining("not shown") });
});

test("a background call's image comes with its report", async () => {
  const { bot, model } = setUp([{ call: "shoot" }, "Started.", "Seen."], {
    tools: [shooting(1, { background: true })],
  });
  await bot.send("Look.");
  expect(model.requests[2].messages.at(-1)).toMatchObject({ role: "user", images: 1 });
});

test("a provider gets it after the results, as a user's message", async () => {
  const server = await strictModel((_request, count) => (count === 1 ? { call: "shoot" } : "Done."));
  onTestFinished(server.close);
  const model = { id: "m", baseUrl: `${server.url}/v1`, contextTokens: 32_000 };
  expect(await testAgent(defineAgent({ name: "test", model, tools: [shooting(1)] })).send("Look.")).toEqual(["Done."]);
  expect(server.requests[1].messages.slice(-2)).toMatchObject([
    { role: "tool", content: "[Image 1]" },
    {
      role: "user",
      content: [{ type: "text" }, { image_url: { url: `data:image/png;base64,${PNG.toString("base64")}` } }],
    },
  ]);
});
