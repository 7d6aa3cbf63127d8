import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Stack } from "aws-cdk-lib";
import { Function as Lambda } from "aws-cdk-lib/aws-lambda";
import { Queue } from "aws-cdk-lib/aws-sqs";
import { afterEach, expect, test, vi } from "vitest";
import { createAlarms } from "../../../infra/cdk/alarms.ts";
import { CHECKOUT } from "../../support/folders.ts";
import { ASSUMED } from "./cost/assumptions.ts";
import { CLIENTS, measureIdleDay, measureTurn } from "./cost/scenes.ts";
import * as tables from "./cost/tables.ts";

const PAGE = join(CHECKOUT, "docs/reference/cost.md");

const CHANGES = {
  "`step` at 384 MB": { memoryMb: { step: 384 } },
  "`step` at 256 MB": { memoryMb: { step: 256 } },
  "`webhook` at 256 MB": { memoryMb: { webhook: 256 } },
  "`tool` at 256 MB": { memoryMb: { tool: 256 } },
  "A model that takes half as long": { modelMs: ASSUMED.modelMs / 2 },
  "A model that takes twice as long": { modelMs: ASSUMED.modelMs * 2 },
};

afterEach(() => vi.unstubAllGlobals());

async function measureTurns(changes) {
  const turns = {};
  for (const client of Object.values(CLIENTS)) turns[client.title] = await measureTurn(client, changes);
  return turns;
}

function countAlarms() {
  const stack = new Stack();
  const [queue, lambda] = [new Queue(stack, "Queue"), Lambda.fromFunctionName(stack, "Function", "any")];
  const pair = { live: queue, dead: queue };
  const parts = { queues: { inbox: pair, work: pair }, schedules: { group: { ref: "any" } } };
  return createAlarms(stack, parts, { webhook: lambda, step: lambda, tool: lambda, heartbeat: lambda }, 1).length;
}

/** Each Node's zlib deflates a little differently, so a measured figure may be off by 2%, or by one in its last digit. */
function isAlike(shown, measured) {
  const figure = /\d+(?:,\d{3})*(?:\.\d+)?/g;
  const wordsOf = (page) => page.replace(figure, "0").replace(/([ -])\1+/g, "$1");
  const [old, fresh] = [shown, measured].map((page) => page.match(figure).map((text) => text.replaceAll(",", "")));
  const isNear = (text, at) => {
    const lastDigit = text.includes(".") ? 10 ** -text.split(".")[1].length : 0;
    return Math.abs(text - old[at]) <= Math.max(0.02 * text, 1.5 * lastDigit);
  };
  return wordsOf(shown) === wordsOf(measured) && fresh.every(isNear);
}

test("the cost page shows what is measured, and `npx vitest run tests/infra/deploy/cost --update` rewrites it", async () => {
  const [base, turns, changed] = [{ idleDay: await measureIdleDay(), alarms: countAlarms() }, await measureTurns(), {}];
  for (const [name, changes] of Object.entries(CHANGES)) changed[name] = { base, turns: await measureTurns(changes) };
  changed["`maxConcurrency`, at any number of turns"] = { base: { ...base, polls: ASSUMED.idlePolls.capped }, turns };
  const blocks = {
    totals: tables.totals(base, turns),
    lines: tables.lines(base, turns),
    usage: tables.usage(turns),
    changes: tables.changes(base, turns, changed),
    assumptions: tables.assumptions(),
    prices: tables.prices(),
  };

  const shown = readFileSync(PAGE, "utf8");
  let page = shown;
  for (const [name, text] of Object.entries(blocks)) {
    const block = new RegExp(`(<!-- measured ${name} -->).*?(<!-- end -->)`, "s");
    expect(page).toMatch(block);
    page = page.replace(block, (_all, start, end) => [start, text, end].join("\n\n"));
  }
  await expect(isAlike(shown, page) ? shown : page).toMatchFileSnapshot(PAGE);
});

test("on the virtual clock, a stream's first piece is within 250 ms of the model's, and five follow each second", async () => {
  for (const { firstWordAtMs, piecesAtMs } of (await measureTurn(CLIENTS.stream)).turns) {
    expect(piecesAtMs[0] - firstWordAtMs).toBeLessThanOrEqual(250);
    expect((piecesAtMs.length - 1) / ((piecesAtMs.at(-1) - piecesAtMs[0]) / 1000)).toBeGreaterThanOrEqual(5);
  }
});
