import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "../../../../infra/testing/index.ts";
import { defineAgent } from "../../../../shared/index.ts";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

test("what a model's client leaves on its signal is freed once the request is over", async () => {
  const [script, left] = [scriptedModel(["Done."]), []];
  const model = (prompt, options) => {
    const listener = () => prompt;
    options.signal.addEventListener("abort", listener);
    left.push(new WeakRef(listener));
    return script.model(prompt, { ...options, signal: new AbortController().signal });
  };
  const bot = testAgent(defineAgent({ name: "test" }), { model: { ...script, model } });
  expect(await bot.send("Go.")).toEqual(["Done."]);
  await setImmediate();
  collect();
  expect(left.map((listener) => listener.deref())).toEqual([undefined]);
});
