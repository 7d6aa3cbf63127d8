import { describe, expect, test, vi } from "vitest";
import { estimateTokens } from "../../../../shared/base/text/tokens.ts";
import { LOG_CHARS_KEPT, MB, THREADS_MAX } from "../../../../shared/tools/sandbox/limits.ts";
import { MANUAL } from "../../../../shared/tools/sandbox/manual.ts";
import { errorsOf, fileOf, resultOf, run } from "./support.ts";

const answer = (tool, input, text, rest) => ({ tool, arguments: input, isOk: true, text, files: [], ...rest });
const writtenBy = ({ written }) => written.map(({ name, bytes }) => [name, Buffer.from(bytes).toString()]);
const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

test("the manual is short", () => {
  expect(estimateTokens(MANUAL)).toBeLessThan(350);
});

describe("results", () => {
  test.each([
    ['return "a\\0 中文"', "a\0 中文"],
    ["// Nothing is returned.", ""],
    [
      "return [new Map([['a', new Set([1])]]), 10n ** 20n, 0 / 0, new Uint8Array(1)]",
      '[{"a":[1]},"100000000000000000000","NaN",[0]]',
    ],
  ])("%s", async (code, text) => {
    expect(await run(code)).toEqual({ kind: "returned", text, written: [], logs: "" });
  });

  test.each([
    ["const a = 1;\nnull.b;", /^TypeError.*\nAt line 2: null\.b;$/],
    ["1;\n2;\nconst = 3;", /^SyntaxError.*\nAt line 3: const = 3;$/],
    ["\nawait files.text('b.csv')", /no file "b.csv". The files are: "a.csv".\nAt line 2/],
    ["await tools.lok({})", /no tool "lok". The tools are: look, pay.\nAt line 1/],
    ["throw { code: 7 }", /threw {"code":7}/],
    ["await import('node:fs')", /no modules, network/],
    ["const f = () => 1 + f(); f()", /nested too deeply/],
    ["JSON.parse('['.repeat(1e6))", /nested too deeply/],
    ["let a = []; for (let i = 0; i < 1e5; i++) a = [a]; return a", /nested too deeply/],
    ["await new Promise(() => {})", /nothing will settle/],
    ["const a = {}; a.a = a; return a", /cannot be given as JSON.*circular/],
    ["return { a: files.text('a.csv') }", /Put await before it/],
    ["return 'x'.repeat(1e6)", /returned 1,000,000 characters.*write a file/],
    ["throw new Error('x'.repeat(1e6))", /^Error: x{1,4000}…\nAt line 1/],
    ["for (;;) tools.look()", /more than 1,000 tool calls/],
  ])("%j fails clearly", async (code, problem) => {
    expect((await run(code, { files: [fileOf("a.csv", "")] })).problem).toMatch(problem);
  });

  test("the log shows values, and what failed without being awaited", async () => {
    const { logs } = await run(`const a = {}; a.a = a; console.log("a", { b: 1 }, undefined, a);
      files.text("lost"); await files.text("caught").catch(() => {});`);
    expect(logs).toMatch(/^a {"b":1} undefined \[TypeError: circular.*\n\[.*not awaited.*"lost".*\n$/);
  });
});

describe("what the code has", () => {
  test("nothing of the host's, even through the functions that it is given", async () => {
    const names = ["process", "require", "fetch", "WebAssembly", "std", "os", "setTimeout"];
    const code = `return ${JSON.stringify(names)}.map((name) => files.list.constructor("return typeof " + name)())`;
    expect(await resultOf(code)).toEqual(names.map(() => "undefined"));
  });

  test("a clock that stands still in UTC, and random numbers from the seed", async () => {
    vi.stubEnv("TZ", "Asia/Tokyo");
    const code = "return [Date.now(), new Date(2026, 5, 1), new Date().getHours(), Math.random(), Math.random()]";
    const [first, again, other] = await Promise.all(["a", "a", "b"].map((seed) => resultOf(code, { seed }))).finally(
      vi.unstubAllEnvs,
    );
    expect(first.slice(0, 3)).toEqual([Date.UTC(2026, 0, 2), "2026-06-01T00:00:00.000Z", 0]);
    expect(again).toEqual(first);
    expect(new Set([...first.slice(3), ...other.slice(3)].filter((value) => value >= 0 && value < 1)).size).toBe(4);
  });

  test("encodings and locales", async () => {
    const code = `return [
      new TextDecoder().decode(new TextEncoder().encode("xé中").subarray(1)), atob(btoa("hi")),
      (1234.5).toLocaleString("de-DE", { minimumFractionDigits: 2 }),
      new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" }).format(1234.5),
      new Date().toLocaleDateString(undefined, { month: "long" }),
      ["b10", "C", "b9"].sort((a, b) => a.localeCompare(b, undefined, { numeric: true })),
    ]`;
    expect(await resultOf(code)).toEqual(["é中", "hi", "1.234,50", "$1,234.50", "January", ["b9", "b10", "C"]]);
  });

  test("files, byte for byte, under either spelling of an accent", async () => {
    const bytes = Uint8Array.from({ length: 256 }, (_, index) => index);
    const ran = await run(
      `files.write("copy.bin", "first"); files.write("copy.bin", await files.read("r\u00e9sum\u00e9 1.bin"));
      files.write("empty.txt", new Uint8Array()); return files.list().map(({ size }) => size);`,
      { files: [fileOf("re\u0301sume\u0301 1.bin", bytes)] },
    );
    expect(ran.text).toBe("[256,256,0]");
    expect(ran.written[0]).toEqual({ name: "copy.bin", bytes, isPicture: false });
  });

  test("a file past a limit, or with a bad name, is refused", async () => {
    const names = ["../a", "a\\b", "", "..", "a\nb", "a\u202egnp.exe", "a".repeat(201)];
    const errors = await errorsOf(
      [
        ...names.map((name) => `files.write(${JSON.stringify(name)}, "")`),
        `files.write("a", new Uint8Array(${20 * MB + 1}))`,
        'files.write("a.json", {})',
        'files.write("a.xlsx", "a,b")',
        'files.read("huge")',
        '{ for (let i = 0; i < 10; i++) files.write("f" + i, ""); files.write("f0", "again") }',
        'files.write("eleventh", "")',
      ],
      { files: [{ ...fileOf("huge", ""), size: 65 * MB }] },
    );
    const rest = [/20 MB/, /JSON.stringify/, /\.csv/, /64 MB/, /no error/, /10 files/];
    expect(errors).toEqual(matching(...names.map(() => /plain name/), ...rest));
  });

  test("a file that cannot be fetched is not the code's to catch", async () => {
    const files = [{ ...fileOf("a", ""), read: () => Promise.reject(new Error("The bucket is down.")) }];
    await expect(run('await files.read("a").catch(() => {})', { files })).rejects.toThrow("bucket is down");
  });
});

describe("replay", () => {
  test("calls that wait together are one round, and each write is reported once", async () => {
    const code = `files.write("a.txt", "mine"); console.log("start");
      const [x, y] = await Promise.all([tools.look({ id: 1 }), files.text("a.txt").then(() => tools.look())]);
      files.write("b.txt", await files.text("a.txt"));
      await tools.pay({ sum: x.price + y });
      return files.text("b.txt");`;
    const rounds = [
      [answer("look", '{"id":1}', '{"price":2}'), answer("look", "{}", "3", { files: [fileOf("a.txt", "theirs")] })],
      [answer("pay", '{"sum":5}', "Paid.")],
    ];
    const runs = await Promise.all([0, 1, 2].map((length) => run(code, { rounds: rounds.slice(0, length) })));
    const asked = rounds.map((round) => round.map((call) => ({ tool: call.tool, arguments: call.arguments })));
    expect(runs.map(({ calls, text }) => calls ?? text)).toEqual([...asked, "theirs"]);
    expect(runs.map(writtenBy)).toEqual([[["a.txt", "mine"]], [["b.txt", "theirs"]], []]);
    expect(runs[2].logs).toBe("start\n");
  });

  test("an answer is parsed only if that loses nothing, and a failure is thrown", async () => {
    const texts = ["[1]", "1.5", "true", "null", "007", "1.50", "12345678901234567890", '"a"', "{a", ""];
    const round = [...texts.map((text) => answer("look", "{}", text)), answer("look", "{}", "No.", { isOk: false })];
    const code = `return Promise.all(Array.from({ length: 11 }, () => tools.look().catch(String)))`;
    expect(await resultOf(code, { rounds: [round] })).toEqual([[1], 1.5, true, null, ...texts.slice(4), "Error: No."]);
  });

  test("a call that is never awaited still runs, and its failure is told", async () => {
    const code = 'tools.pay(); return "done"';
    expect((await run(code)).calls).toEqual([{ tool: "pay", arguments: "{}" }]);
    const ran = await run(code, { rounds: [[answer("pay", "{}", "Denied.", { isOk: false })]] });
    expect(ran).toMatchObject({ text: "done", logs: expect.stringContaining("Denied.") });
  });

  test("a race is won by the first to ask, however long each file takes", async () => {
    const slow = { ...fileOf("slow", "s"), read: () => new Promise((done) => setTimeout(done, 20, Buffer.from("s"))) };
    const code = 'return Promise.race([files.text("slow"), files.text("fast")])';
    expect((await run(code, { files: [slow, fileOf("fast", "f")] })).text).toBe("s");
  });

  test.each(["await tools.pay({ a: 2 })", "files.write('a', ''); return 1", "null.a"])(
    "%s has diverged",
    async (code) => {
      const ran = await run(code, { rounds: [[answer("pay", '{"a":1}', "")]] });
      expect(ran).toMatchObject({ problem: expect.stringContaining("did not make the same calls"), written: [] });
    },
  );
});

describe("limits", () => {
  test.each(["for (;;);", "/(a+)+$/.test('a'.repeat(99) + 'b')"])(
    "%s is ended, and holds up no other",
    async (code) => {
      const [stop, file] = [new AbortController(), fileOf("a", "")];
      const read = vi.spyOn(file, "read");
      const endless = run(`await files.read("a"); ${code}`, { signal: stop.signal, files: [file] });
      await vi.waitFor(() => expect(read).toHaveBeenCalled(), 120_000);
      expect(await resultOf("return 1")).toBe(1);
      stop.abort(new Error("Stopped."));
      await expect(endless).rejects.toThrow("Stopped.");
    },
  );

  test("the time limit ends an endless chain of promises", async () => {
    const ran = await run("for (;;) await 0", { limits: { timeoutMs: 500, memoryBytes: 64 * MB } });
    expect(ran.problem).toMatch(/time limit of 0.5 seconds/);
  });

  test.each([
    "const all = []; for (;;) try { all.push(new Array(1e5).fill(1)) } catch {}",
    "new Uint8Array(1e9)",
    "await files.text('big')",
  ])("%s runs out of memory, and keeps its log", async (code) => {
    const script = { limits: { timeoutMs: 60_000, memoryBytes: 16 * MB }, files: [fileOf("big", "a".repeat(10 * MB))] };
    const ran = await run(`console.log("before"); ${code}`, script);
    expect(ran).toMatchObject({ problem: expect.stringContaining("out of memory"), logs: "before\n" });
  });

  test("a flood of output is cut, and then ended", async () => {
    const { problem, logs } = await run("for (;;) console.log('x'.repeat(999))");
    expect(problem).toMatch(/printed more than/);
    expect(logs.slice(LOG_CHARS_KEPT)).toBe("…\n[The rest of the log is left out. Print less.]\n");
  });

  test("scripts past the number of threads wait, and can be aborted meanwhile", async () => {
    const [stop, stopLast] = [new AbortController(), new AbortController()];
    const read = vi.fn(() => new Promise(() => {}));
    const begin = ({ signal }) => run("await files.read('a')", { signal, files: [{ ...fileOf("a", ""), read }] });
    const running = Promise.allSettled(Array.from({ length: THREADS_MAX }, () => begin(stop)));
    const [aborted, waiting] = [begin(stopLast), run("return 1")];
    await vi.waitFor(() => expect(read).toHaveBeenCalledTimes(THREADS_MAX), 120_000);
    stopLast.abort();
    await expect(aborted).rejects.toThrow("aborted");
    expect(await Promise.race([waiting, "still waiting"])).toBe("still waiting");
    stop.abort();
    await running;
    expect((await waiting).text).toBe("1");
  });
});
