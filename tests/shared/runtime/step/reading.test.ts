import fc from "fast-check";
import { expect, test } from "vitest";
import { toolReturn } from "../../../../shared/index.ts";
import { readings, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";

const WINDOW = 8000;
const batchIn = (request) => /<batch>(.*)\n<\/batch>/s.exec(textIn(request))[1];
const marksIn = (text) => [...text.matchAll(/<(\d+)>/g)].map((match) => Number(match[1]));
const range = (length) => [...Array(length).keys()];
const chunk = (index) => `<${index}>\n${"a line of text\n".repeat(60)}`;
const noteMarks = (request) =>
  marksIn(batchIn(request))
    .map((mark) => `<${mark}>`)
    .join(" ") || "More.";

function reader(texts, { script = ["Done."], summary = (index) => `chunk ${index}`, ...options } = {}) {
  const source = tool("source", function* () {
    for (const [index, text] of texts.entries()) yield toolReturn(text, { category: "map", summary: summary(index) });
    return toolReturn("Now sum up.", { category: "map" });
  });
  return setUp([{ call: "source", input: { day: "Monday" } }, ...script], {
    tools: [source],
    notes: noteMarks,
    ...options,
  });
}

test("output that fits in one prompt needs no reading", async () => {
  const { bot, model } = reader(["one", "two"]);
  await bot.send("Go.");
  expect(readings(model)).toEqual([]);
  expect(resultsIn(model.requests[1])).toEqual(["one\n\ntwo\n\nNow sum up."]);
});

test("chunks are packed, read with the latest notes and no history, and leave summaries, notes and the closing", async () => {
  const { bot, model } = reader(range(100).map(chunk), { limits: { stepsPerTurn: 2 } });
  expect(await bot.send("List the incidents.")).toEqual(["Done."]);
  const requests = readings(model);
  expect(requests.length).toBeLessThan(10);
  expect(requests.flatMap((request) => marksIn(batchIn(request)))).toEqual(range(100));
  for (const request of requests) {
    expect(request).toMatchObject({ tools: [], messages: [{ role: "system", text: "Be of use." }, { role: "user" }] });
    expect(textIn(request)).toMatch(/List the incidents\..*source with \{"day":"Monday"\}/s);
  }
  expect(textIn(requests[3])).toContain(noteMarks(requests[2]));

  const [result] = resultsIn(model.requests.at(-1));
  expect(marksIn(result)).toEqual(range(100));
  expect(result).toMatch(/- chunk 0\n.*- chunk 99\n.*\n\nNow sum up\.$/s);
  expect(result).not.toContain("a line of text");
});

test("any chunks reach the model whole, once and in order, and a line that fits is never split", async () => {
  const line = fc
    .tuple(fc.constantFrom("a", "中", "😀"), fc.oneof(fc.nat(80), fc.nat(9000)))
    .map(([text, times]) => text.repeat(times + 1));
  const chunks = fc.array(fc.array(line, { minLength: 1, maxLength: 12 }), { minLength: 3, maxLength: 8 });
  const property = fc.asyncProperty(chunks, fc.constantFrom(1, 3), async (lines, readParallel) => {
    const texts = [...lines.map((each) => `${each.join("\n")}\n`), "filler\n".repeat(3000)];
    const { bot, model } = reader(texts, { readParallel, summary: () => "s" });
    await bot.send("Go.");
    const batches = readings(model).map((request) => batchIn(request).replaceAll("\n[s]\n", ""));
    expect(batches.join("")).toBe(texts.join(""));
    for (const [index, batch] of batches.entries()) {
      expect(batch.isWellFormed()).toBe(true);
      expect(Buffer.byteLength(textIn(readings(model)[index])) / 4).toBeLessThan(WINDOW);
      if (!batch.endsWith("\n")) expect(batch).not.toContain("\n");
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test("readParallel reads batches side by side, and repeats only those that failed", async () => {
  let [active, most, calls] = [0, 0, 0];
  const notes = async (request) => {
    const call = ++calls;
    most = Math.max(most, ++active);
    await new Promise(setImmediate);
    active -= 1;
    return call === 2 ? { fail: "overloaded" } : noteMarks(request);
  };
  const { bot, model } = reader(range(100).map(chunk), { readParallel: 4, notes });
  await bot.send("Go.");
  expect(most).toBe(4);
  expect(marksIn(resultsIn(model.requests.at(-1))[0])).toEqual(range(100));
  expect(new Set(readings(model).map(batchIn)).size).toBe(calls - 1);
});

test("a large window has fewer batches read at once, and still all of them", async () => {
  let [active, most] = [0, 0];
  const notes = async (request) => {
    most = Math.max(most, ++active);
    await new Promise((resolve) => setImmediate(resolve));
    active -= 1;
    return noteMarks(request);
  };
  const texts = range(6).map((index) => `<${index}>\n${"a line of text\n".repeat(100_000)}`);
  const limits = { tokensPerTurn: 1e8, tokensPerDay: 1e8 };
  const { bot, model } = reader(texts, { readParallel: 32, notes, limits, window: 1_000_000 });
  await bot.send("Go.");
  expect(most).toBe(4);
  expect(marksIn(resultsIn(model.requests.at(-1))[0])).toEqual(range(6));
}, 60_000);

test("notes that outgrow their budget are read again", async () => {
  const notes = (request) =>
    textIn(request).includes("condensing") ? noteMarks(request) : `${noteMarks(request)}\n${"wordy\n".repeat(600)}`;
  const { bot, model } = reader(range(200).map(chunk), { notes });
  await bot.send("Go.");
  const [result] = resultsIn(model.requests.at(-1));
  expect(marksIn(result)).toEqual(range(200));
  expect(result).not.toContain("wordy");
});

test("notes that never shrink are cut, and the model is told", async () => {
  const { bot, model } = reader(range(100).map(chunk), { notes: batchIn });
  expect(await bot.send("Go.")).toEqual(["Done."]);
  expect(resultsIn(model.requests.at(-1))[0]).toMatch(/more characters of notes did not fit.*Now sum up\.$/s);
});

test("at tokensPerTurn, the model and the person both learn how much was left", async () => {
  const { bot, model } = reader(range(200).map(chunk), { limits: { tokensPerTurn: 20_000 } });
  const replies = await bot.send("Go.");
  const left = `${200 - readings(model).flatMap((request) => marksIn(batchIn(request))).length} of 200 chunks`;
  expect(replies).toEqual([expect.stringMatching(new RegExp(`${left}.*limits.tokensPerTurn`)), "Done."]);
  expect(resultsIn(model.requests.at(-1))[0]).toContain(`${left} were not read`);
});

test("the person sees the reading advance, and /stop lands before the next batch", async () => {
  const notes = async () => {
    if (readings(model).length === 2) {
      expect((await bot.read()).progress).toBe(`source ${marksIn(batchIn(readings(model)[0])).length}/100 read`);
      await bot.post("/stop");
    }
    return "A note.";
  };
  const { bot, model } = reader(range(100).map(chunk), { notes });
  expect(await bot.send("Go.")).toEqual(["Stopped."]);
  expect(readings(model)).toHaveLength(2);
  await bot.send("Well?");
  expect(resultsIn(model.requests.at(-1))[0]).toMatch(/person stopped the turn: \d+ of 100 chunks were not read/);
});

test("a stop while notes are condensed keeps the notes of the first round", async () => {
  const notes = async (request) => {
    if (textIn(request).includes("condensing")) await bot.post("/stop");
    return textIn(request).includes("condensing") ? "Short." : `${noteMarks(request)}\n${"wordy\n".repeat(600)}`;
  };
  const { bot, model } = reader(range(100).map(chunk), { notes });
  await bot.send("Go.");
  await bot.send("Well?");
  expect(resultsIn(model.requests.at(-1))[0]).toMatch(/Short\..*<99>/s);
});

test("a message larger than the window is read, and its two ends and the notes take its place", async () => {
  const text = `Find the marks.\n${range(100).map(chunk).join("")}Be brief.`;
  const { bot, model } = setUp(["One.", "Found.", "Three."], { notes: noteMarks });
  await bot.send("Before.");
  expect(await bot.send(text)).toEqual(["Found."]);
  expect(readings(model).flatMap((request) => marksIn(batchIn(request)))).toEqual(range(100));
  await bot.send("After.");
  const last = textIn(model.requests.at(-1));
  expect(last).toMatch(/Before\..*Find the marks\..*left out here.*Be brief\..*read_result.*<50>.*Found\.\nAfter\.$/s);
  expect((await bot.read()).messages[2].text).toBe(text);
});

test("of a burst, the message with the most tokens is the one that is read, however few its characters", async () => {
  const { bot, model } = setUp(() => "Done.");
  await bot.post("word ".repeat(1080));
  expect(await bot.send("中".repeat(5300))).toEqual(["Done."]);
  expect(readings(model).map(batchIn).join("").match(/中/g)).toHaveLength(5300);
});

test("a model that keeps asking for more than it can afford to read is stopped the second time", async () => {
  const script = Array(20).fill({ call: "source" });
  const { bot } = reader(range(200).map(chunk), { script, limits: { tokensPerTurn: 20_000 } });
  expect(await bot.send("Go.")).toEqual([
    expect.stringContaining("to stay within"),
    expect.stringMatching(/stopped at.*200 of 200 chunks/),
  ]);
});

test("a chunk whose end was read, and whose start was not, does not count as read", async () => {
  const notes = (request) =>
    batchIn(request).includes("<0>") ? bot.post("/stop").then(() => ({ fail: "overloaded" })) : "A note.";
  const { bot, model } = reader([`<0>\n${"a line of text\n".repeat(1500)}`, chunk(1)], { readParallel: 4, notes });
  await bot.send("Go.");
  await bot.send("Well?");
  expect(resultsIn(model.requests.at(-1))[0]).toContain("1 of 2 chunks were not read");
});
