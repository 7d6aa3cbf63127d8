// CPU time and peak memory at a usual size and at ten times that. With a name and a size, it measures that one alone.
import { equal, match } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { scriptedModel, testAgent } from "../../dist/infra/testing/index.js";
import { defineAgent, toolReturn } from "../../dist/shared/index.js";
import { memory } from "../../dist/shared/tools/index.js";
import { cpuMsSince, peakMb } from "../system/limits/cost.js";
import { rig, splitters } from "../system/limits/rig.js";

const KB = 1024;
const TIMED_RUNS = 3;
const limits = { tokensPerTurn: 1e9, tokensPerDay: 1e9, remindersPerPerson: 1000 };
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const prose = (kb) => times(kb * 16, (index) => `${`Line ${index} says`.padEnd(63, " a word")}\n`).join("");

/** A limit that tripped would make the larger size look cheap. */
function whole(said, ending = /./) {
  equal(/E_[A-Z]+|Error:|Sorry|were not read/.exec(said), null, said);
  match(said, ending);
}

async function posted(body) {
  const { bot, request } = rig({ limits });
  match(await request("/v1/sessions/test/messages", JSON.stringify(body)), /^202/);
  await bot.run();
  whole((await bot.read()).messages[1].text);
}

const called = async (run, ending) => whole(await rig({ run, limits }).ask(), ending);

/** Each has its usual size, the unit of that, and the work. */
const CASES = {
  "A message": [100, "KB", (kb) => posted({ text: prose(kb).replaceAll("\n", " ") })],
  "A body with an image": [
    300,
    "KB",
    (kb) => posted({ text: "See.", images: [Buffer.alloc(kb * KB, "GIF89a").toString("base64")] }),
  ],
  "An attached text file, read": [2000, "KB", async (kb) => whole(await rig({ limits }).attach(prose(kb)), /Noted/)],
  "Nested values in state": [
    12,
    "levels",
    (levels) =>
      called((_input, { state }) => {
        times(500, (key) => state.set(String(key), JSON.parse("[".repeat(levels) + "]".repeat(levels))));
        return "Kept.";
      }, /Kept/),
  ],
  "A reply, for six platforms": [
    5,
    "KB",
    async (kb) => {
      const block =
        "## Title\n\nSome **bold** words, `code` and a [link](https://example.com).\n\n- One\n  - Two\n\n```js\nrun();\n```\n\n";
      const markdown = `${block.repeat((kb * KB) / block.length)}End.`;
      for (const split of await splitters()) match(split(markdown).at(-1).plain, /End/);
    },
  ],
  "Calls in one move": [
    12,
    "calls",
    async (calls) => {
      let ran = 0;
      whole(await rig({ run: () => `Run ${++ran}.`, calls, limits }).ask());
      equal(ran, calls);
    },
  ],
  "A call's result": [2000, "KB", (kb) => called(() => prose(kb), /only its start/)],
  "A call's chunks, read": [
    1000,
    "of 1 KB",
    (chunks) =>
      called(function* () {
        for (let index = 0; index < chunks; index++) yield toolReturn(prose(1), { category: "map" });
      }, /Noted/),
  ],
  Schedules: [
    20,
    "made",
    (count) =>
      called(async (_input, { schedules }) => {
        for (let index = 0; index < count; index++) await schedules.create({ text: `Number ${index}`, in: "3d" });
        return "Made.";
      }, /Made/),
  ],
  "Memories, side by side": [
    10,
    "calls",
    async (count) => {
      const calls = times(count, (index) => ({ call: "remember", input: { text: `Fact ${index}.` } }));
      const model = scriptedModel([
        calls,
        { call: "recall", input: { query: "" } },
        ({ messages }) => messages.at(-1).text,
      ]);
      const bot = testAgent(defineAgent({ name: "test", tools: [memory()], limits }), { model });
      // Each call waits for the table as it would on a network, so that they meet.
      const portsOf = bot.host.cloud.ports.bind(bot.host.cloud);
      bot.host.cloud.ports = (around = (_action, perform) => perform()) =>
        portsOf((action, perform) =>
          around(action, / store$/.test(action) ? () => setTimeout(5).then(perform) : perform),
        );
      whole((await bot.send("Go.")).join(), new RegExp(`Found 10 of ${count}\\.`));
    },
  ],
  "A sender's burst": [
    30,
    "messages",
    async (count) => {
      const { bot } = rig({ limits });
      for (let index = 1; index < count; index++) await bot.post(`Message ${index}.`);
      whole((await bot.send("The last.")).join(), /The last/);
    },
  ],
};

/** Memory is of the first run, and time of the later ones, since the first pays for compiling. */
async function measure(work, size) {
  const restMb = peakMb();
  await work(size);
  const addedMb = peakMb() - restMb;
  let cpuMs = Number.POSITIVE_INFINITY;
  for (let run = 0; run < TIMED_RUNS; run++) {
    const before = process.cpuUsage();
    await work(size);
    cpuMs = Math.min(cpuMs, cpuMsSince(before));
  }
  return { cpuMs, addedMb };
}

function report() {
  const alone = (name, size) =>
    JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), name, size]));
  console.log("| What | Usual size | CPU time, ms | Memory added, MB |\n| --- | --- | --- | --- |");
  for (const [name, [size, unit]] of Object.entries(CASES)) {
    const [usual, tenfold] = [alone(name, size), alone(name, 10 * size)];
    const growth = (key) =>
      `${usual[key].toFixed(0)} → ${tenfold[key].toFixed(0)} (${(tenfold[key] / usual[key]).toFixed(1)}x)`;
    console.log(`| ${name} | ${size.toLocaleString("en-US")} ${unit} | ${growth("cpuMs")} | ${growth("addedMb")} |`);
  }
}

const [name, size] = process.argv.slice(2);
if (name === undefined) report();
else console.log(JSON.stringify(await measure(CASES[name][2], Number(size))));
