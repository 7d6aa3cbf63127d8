import { expect, test } from "vitest";
import { toolReturn } from "../../../../shared/index.ts";
import { MemoryBlobs } from "../../../../shared/storage/memory.ts";
import { PagedWriter, readPaged } from "../../../../shared/storage/paged-output.ts";
import { gitDiff } from "../../../../shared/tools/index.ts";
import { readings, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";
import { git, repositoryWith, write } from "../../../support/folders.ts";

/** Each line says its own file and number. Some start as a diff's own headers do. */
const rows = (name, length, word = () => "row") =>
  Array.from(
    { length },
    (_, at) => `${["", "++ ", "-- ", "@@ "][at % 4]}${name}:${at + 1}: ${word(at)} ${"x".repeat(30)}\n`,
  );

/** A new file and a deleted one that are each one hunk, and a changed one of many hunks whose sides drift apart. */
function changed(length) {
  const root = repositoryWith({ edited: rows("edited", 600).join(""), gone: rows("gone", 300).join("") });
  const edits = rows("edited", 600, (at) => (at % 20 < 9 ? "changed" : "row"));
  git(root, "rm", "gone");
  write(root, { edited: [...Array(7).fill("top\n"), ...edits].join(""), "新 file": rows("新 file", length).join("") });
  git(root, "add", "--all");
  return root;
}

/** Reads a part as a model would, with nothing from other parts, and gives how many of its lines it placed rightly. */
function placed(part) {
  let [path, oldLine, newLine, right] = [undefined, Number.NaN, Number.NaN, 0];
  for (const line of part.split("\n")) {
    const [, sign, name, number] = /^([-+ ])(?:\S\S )?(edited|gone|新 file):(\d+):/.exec(line) ?? [];
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    path = /^(?:\[The diff of |--- a\/|\+\+\+ b\/)(.+?)(?: goes on\.\]|\t)?$/.exec(line)?.[1] ?? path;
    if (hunk) [oldLine, newLine] = [Number(hunk[1]), Number(hunk[2])];
    if (line === "+top") newLine++;
    if (sign === undefined) continue;
    const found = { path, old: sign === "+" ? undefined : oldLine++, new: sign === "-" ? undefined : newLine++ };
    const [old, shift] = [Number(number), name === "edited" ? 7 : 0];
    const wanted = { path: name, old: sign === "+" ? undefined : old, new: sign === "-" ? undefined : old + shift };
    if (JSON.stringify(found) !== JSON.stringify(wanted)) expect(found).toEqual(wanted);
    right++;
  }
  return right;
}

const total = (parts) => parts.reduce((lines, part) => lines + placed(part), 0);
const diffOf = (root) => git(root, "-c", "core.quotePath=false", "diff", "HEAD");
const batchesOf = (model) => readings(model).map(textIn);

test.each([
  [4000, 1, 1000],
  [8000, 8, 7000],
  [32_000, 1, 13_000],
  [200_000, 8, 13_000],
])("with a window of %i, %i at a time, each batch says where its lines are", async (window, readParallel, length) => {
  const root = changed(length);
  const tools = [gitDiff({ projectRoot: root })];
  const { bot, model } = setUp([{ call: "git_diff" }, "Done."], { tools, window, readParallel, notes: () => "Seen." });
  await bot.send("Go.");
  expect(batchesOf(model).join()).toContain("[The diff of 新 file goes on.]\n@@ -0,0 +");
  expect(total(batchesOf(model))).toBe(placed(diffOf(root)));
});

test("so does each batch of a diff that was sent as a message", async () => {
  const diff = diffOf(changed(1000));
  const { bot, model } = setUp(["Done."], { notes: () => "Seen." });
  await bot.send(diff);
  expect(total(batchesOf(model).map((text) => text.split("<batch>")[1]))).toBe(placed(diff));
});

async function reopened(run, window) {
  const next = {};
  const script = (request) => {
    const last = request.messages.at(-1);
    if (last.role === "tool") return "Done.";
    if (last.text === "Go.") return { call: "big" };
    next.id ??= /read_result with id "(\w+)"/.exec(textIn(request))[1];
    return { call: "read_result", input: { id: next.id, ...next.input } };
  };
  const { bot, model } = setUp(script, { tools: [tool("big", run)], window, notes: () => "Seen." });
  await bot.send("Go.");
  const read = async (input) => {
    next.input = input;
    await bot.send("More.");
    return resultsIn(model.requests.at(-1)).at(-1);
  };
  return { model, read };
}

test.each([
  ["a string", (diff) => diff],
  ["a Response", (diff) => new Response(diff)],
])("each page, batch and match of a diff that was returned as %s says where it is", async (_form, give) => {
  const diff = diffOf(changed(7000));
  const { model, read } = await reopened(() => give(diff), 64_000);
  const pages = [];
  for (let offset = 0; !Number.isNaN(offset); offset = Number(/Go on with offset (\d+)/.exec(pages.at(-1))?.[1]))
    pages.push(await read({ offset }));
  expect([pages.length > 10, total(pages)]).toEqual([true, placed(diff)]);

  await read({ all: true });
  expect(total(batchesOf(model))).toBe(placed(diff));

  expect(await read({ search: "file:6999:" })).toMatch(/^Offset \d+ \(新 file, line 6999\): /);
  expect(await read({ search: "edited:21:" })).toMatch(/\(edited, removed line 21\).*\n.*\(edited, line 28\)/);
  const offset = diff.indexOf("file:6999:");
  expect(await read({ offset })).toMatch(/^\[.* 新 file goes on, in mid-line\.\]\n@@ -0,0 \+6999,2 @@\n\+file:6999/);
});

test("a later page of any chunk has its summary, and text that is no diff gets nothing more", async () => {
  const { read } = await reopened(() => toolReturn("--- \n- item\n+ more\n".repeat(9000), { summary: "a.md" }), 8000);
  expect(await read({ offset: 5 })).toMatch(/^\[a\.md\]\n- item\n/);
});

test("a part's place costs no further read, also in output that was resumed", async () => {
  const [blobs, owner] = [new MemoryBlobs(), { agent: "a", session: "http:a", epoch: 1 }];
  const storage = { blobs, clock: { now: () => 1 }, randomId: () => crypto.randomUUID() };
  const lines = (length) => "+line\n".repeat(length);
  const first = new PagedWriter(storage, owner);
  await first.add({ text: `--- /dev/null\n+++ b/a\n@@ -0,0 +1,500002 @@\n${lines(500_000)}` }, 0);
  const second = new PagedWriter(storage, owner, await first.mark()());
  await second.add({ text: lines(2) }, 1);
  const paged = await second.mark()();
  const keys = [];
  const counted = { get: (key) => keys.push(key) && blobs.get(key) };
  const [{ leadIn }] = await readPaged(counted, paged, paged.chars - 6);
  expect([leadIn, keys.length]).toEqual(["[The diff of a goes on.]\n@@ -0,0 +500002,1 @@\n", 1]);
  expect(paged.pages.length).toBeGreaterThan(10);
});
