import { expect, test } from "vitest";
import { Random } from "../../../simulation/random.ts";
import { setUp, textIn } from "../../../support/agents.ts";

const HOUR_MS = 3_600_000;
const page = (index) => `<${index}> ${new Random(index).hex(5000)}`;
const compactions = (requests) => requests.filter(({ purpose }) => purpose === "compact");

/** Counts what is read from the table and the bucket. Every step of a test agent is cold. */
function meter({ table, blobs }) {
  const total = { items: 0, bytes: 0 };
  const note = (found) => {
    for (const each of [found ?? []].flat()) {
      total.items += 1;
      total.bytes += (each.body ?? each).length ?? 0;
    }
    return found;
  };
  const [from, get, download] = [table.from.bind(table), table.get.bind(table), blobs.get.bind(blobs)];
  table.from = (key) => note(from(key));
  table.get = (key) => get(key).then(note);
  blobs.get = (key) => download(key).then(note);
  return total;
}

test("2,000 turns of 5 KB stay within an 8,000-token window, and the last read no more than the 200th", async () => {
  const { bot, model } = setUp(() => "Heard.", { notes: "A summary. ".repeat(100) });
  const total = meter(bot.host.cloud);
  const reads = [];
  for (let turn = 0; turn < 2000; turn++) {
    Object.assign(total, { items: 0, bytes: 0 });
    await bot.post(page(turn));
    await bot.run();
    reads.push({ ...total });
    expect(model.requests.at(-1).messages.at(-1).text).toBe(page(turn));
    // At this pace eight days of ids have gathered by turn 200, so they need not be set aside.
    await bot.clock.advance(1.25 * HOUR_MS);
  }
  const sizes = model.requests.map((request) => Buffer.byteLength(JSON.stringify(request.messages)) / 4);
  expect(Math.max(...sizes)).toBeLessThan(8000);
  expect(model.requests.map(textIn).filter((text) => text.includes("left out"))).toEqual([]);
  expect(compactions(model.requests).length).toBeLessThan(2000 / 2);

  const most = (turn, what) => Math.max(...reads.slice(turn - 20, turn).map((read) => read[what]));
  expect(most(2000, "items")).toBeLessThanOrEqual(most(200, "items"));
  // Random ids deflate a little better or worse, and turn numbers gain a digit.
  expect(most(2000, "bytes")).toBeLessThan(most(200, "bytes") * 1.01);
});
