import { expect, test } from "vitest";
import { toolReturn } from "../../../../shared/index.ts";
import { readings, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";

const idIn = (request) => /read_result with id "(\w+)"/.exec(textIn(request))[1];
const lines = (length) => Array.from({ length }, (_, index) => `line ${index} 中文 👩‍👩‍👧\n`).join("");

/** Calls `run` in one turn. In each later one, the model makes one call to read_result. */
async function stored(run) {
  const next = {};
  const script = (request) => {
    const last = request.messages.at(-1);
    if (last.role === "tool") return "Done.";
    if (last.text === "Go.") return { call: "big" };
    next.id ??= idIn(request);
    return { call: "read_result", input: { id: next.id, ...next.input } };
  };
  const { bot, model } = setUp(script, { tools: [tool("big", run)] });
  await bot.send("Go.");
  const read = async (input, options) => {
    next.input = input;
    await bot.send("More.", options);
    return resultsIn(model.requests.at(-1)).at(-1);
  };
  return { model, read };
}

test("read_result is offered once a result points to it, and not before", async () => {
  const { model } = await stored(() => lines(5000));
  expect(model.requests.map(({ tools }) => tools)).toEqual([["big"], ["big", "read_result"]]);
  expect(resultsIn(model.requests[1])[0]).toMatch(/line 0 .*only its start/s);
});

test.each([
  ["lines", lines(600)],
  ["one endless line", "👩‍👩‍👧中".repeat(1500)],
])("pages of %s add up to the whole result", async (_case, text) => {
  const { read } = await stored(() => text);
  const pages = [];
  for (let offset = 0; offset !== undefined; ) {
    const [, page, next] = /^(.*)\n\[Offsets .*?(?:Go on with offset (\d+)|That is the end)\.\]$/s.exec(
      await read({ offset }),
    );
    pages.push(page);
    offset = next && Number(next);
  }
  expect(pages.length).toBeGreaterThan(3);
  expect(pages.join("").trimEnd()).toBe(text.trimEnd());
  for (const page of pages) expect(page).toMatch(/^(line|👩‍👩‍👧|中)/u);
});

test("a search of 5 MB finds text as it is written, in any case, and says where to go on", async () => {
  const text = `${"x".repeat(262_140)}Needle (a.b)${"y".repeat(5_000_000)}needle (A.B) needle (axb)`;
  const { read } = await stored(() => text);
  const found = await read({ search: "needle (a.b)" });
  expect([...found.matchAll(/^Offset (\d+)/gm)].map((match) => Number(match[1]))).toEqual([262_140, 5_262_152]);
  expect(await read({ offset: 5_262_152 })).toMatch(/^needle \(A\.B\)/);
  expect(await read({ search: "y" })).toMatch(/Search again with offset \d+\.\]$/);
  expect(await read({ search: "absent" })).toBe('"absent" is not in the output.');
  expect(await read({ offset: 9_000_000 })).toMatch(/^Error: The output ends at offset 5262177/);
});

test("all of a result can be read in batches", async () => {
  const text = lines(20_000);
  const { read, model } = await stored(() => text);
  expect(await read({ all: true })).toMatch(/These are your notes.*That was all/s);
  expect(
    readings(model)
      .flatMap((request) => textIn(request).match(/^line \d+ .*\n/gm))
      .join(""),
  ).toBe(text);
});

test.each([3, 100])("a chunk among %i can be reopened after it has collapsed", async (length) => {
  const chunk = (index) =>
    toolReturn(`text of ${index}\n${"more\n".repeat(99)}`, { category: "map", summary: `file${index}.ts (+1)` });
  const { read } = await stored(() => [...Array(length).keys()].map(chunk).values());
  expect(await read({ chunk: "FILE1.ts" })).toMatch(
    /^\[file1\.ts \(\+1\)\]\ntext of 1\n(more\n){99}\n\[.*That is the end\.\]$/,
  );
  expect(await read({ chunk: "absent.ts" })).toMatch(/^Error: No chunk's summary holds/);
});

test("another session cannot read it", async () => {
  const { read } = await stored(() => lines(5000));
  expect(await read({})).toMatch(/^line 0/);
  expect(await read({}, { session: "other" })).toMatch(/^Error: No output is stored/);
});

test("a personal result reaches no later turn: not in the history, not by read_result, and not in a summary", async () => {
  const ids = [];
  const diary = tool("diary", (_, { idempotencyKey }) => ids.push(idempotencyKey) && "Likes oolong.", {
    personal: true,
  });
  const bulky = tool("bulky", () => "word ".repeat(1500));
  const reopen = () => ({ call: "read_result", input: { id: ids[1] } });
  const script = [{ call: "diary" }, ...Array(5).fill({ call: "bulky" }), { call: "diary" }, "Done.", reopen, "Done."];
  const { bot, model } = setUp(script, { tools: [diary, bulky], notes: (request) => textIn(request).slice(0, 800) });
  await bot.send("Go.", { user: "ana" });
  const own = model.requests.length;
  expect(model.requests.at(-1).messages.at(-1).text).toBe("Likes oolong.");
  expect(textIn(model.requests.find(({ purpose }) => purpose === "compact"))).toMatch(/called diary.*was personal/s);

  await bot.send("What did she say?", { user: "bo" });
  expect(model.requests.slice(own).map(textIn).join()).not.toContain("oolong");
  expect(model.requests.at(-1).messages.at(-1).text).toContain("cannot be reopened");
});
