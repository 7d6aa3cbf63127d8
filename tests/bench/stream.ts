// On the local host: how soon a model's words reach a client, and what each way of carrying them would cost on AWS.
import { equal } from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startHost } from "../../infra/local/host.ts";
import { settingsOf } from "../../infra/settings.ts";
import { connect } from "../../shared/aws/connect.ts";
import { http } from "../../shared/channels/index.ts";
import { defineAgent, secret } from "../../shared/index.ts";
import { readTurnView, writeTurnView } from "../../shared/storage/live.ts";
import { PRICE } from "../infra/deploy/cost/assumptions.ts";
import { count, markdown, number, valuesOf } from "./report/tables.ts";
import { conditions, writeBlock } from "./report/write.ts";
import { CLIENTS, startPacedModel, TOKEN, TOKENS_PER_SECOND } from "./rig/paced.ts";
import { meterSessions } from "./rig/session-meter.ts";
import { mean, median } from "./rig/statistics.ts";

const [SHORT, LONG, ROUNDS] = [150, 4000, 9];

/** API Gateway's list prices, for a message and for a minute connected. */
const SOCKET = { message: 1e-6, minute: 0.25e-6 };

const model = await startPacedModel();
const agent = defineAgent({
  name: "bench",
  model: { id: "paced", baseUrl: model.url, contextTokens: 128_000 },
  channels: [http({ token: secret("TOKEN") })],
  limits: { messagesPerMinute: 1000 },
});
const dataDir = mkdtempSync(join(tmpdir(), "wakeloop-bench-"));
const host = await startHost({ agent, dataDir, env: { TOKEN }, port: 0, warn: console.error });
const meter = meterSessions();

async function play(client, tokens) {
  const session = crypto.randomUUID();
  const [turn, startMs] = [model.expect(session, tokens), performance.now()];
  const { text, piecesAtMs } = await CLIENTS[client](host.url, session, turn);
  const seconds = (performance.now() - startMs) / 1000;
  if (client !== "Nobody") equal(text, turn.answer);
  // What follows the answer belongs to the turn too.
  await setTimeout(300);
  const perSecond = (piecesAtMs.length - 1) / ((piecesAtMs.at(-1) - piecesAtMs[0]) / 1000);
  const delayMs = piecesAtMs[0] - turn.startedAtMs;
  return { turn, seconds, delayMs, perSecond, pieces: piecesAtMs.length, ...meter.of(`http:${session}`) };
}

/** Makes a streamed turn's reads and writes of the tail again, with the whole draft as it then was. */
async function withWholeDrafts({ turn, calls, seconds }) {
  const [ports, ref] = [connect({ env: host.cloudEnv }), { agent: "bench", session: crypto.randomUUID(), epoch: 1 }];
  for (const { sk, writeUnits, atMs } of calls) {
    if (sk !== "tail") continue;
    await (writeUnits ? writeTurnView(ports, ref, { seq: 1, draft: turn.draftAt(atMs) }) : readTurnView(ports, ref));
  }
  const others = calls.filter(({ sk }) => sk !== "tail" && sk !== "turn");
  return { seconds, ...meter.total([...others, ...meter.of(ref.session).calls]) };
}

async function costRows(tokens, runs) {
  const usual = (samples, name) => mean(valuesOf(samples, name));
  const lambda = (samples) => usual(samples, "seconds") * (settingsOf(agent).functions.webhook.memoryMb / 1024);
  const row = (name, requests, writes, reads, carrying, waiting) => [
    `${number(tokens)}: ${name}`,
    ...[requests, writes, reads].map((value) => count(Math.round(value))),
    ...[carrying, waiting, carrying + waiting].map((dollars) => `$${number(dollars * 1e6)}`),
  ];
  const polled = (name, samples) => {
    const added = (key) => usual(samples, key) - usual(runs.Nobody, key);
    const [writes, reads] = [added("writeUnits"), added("readUnits")];
    const carrying = writes * PRICE.writeUnit + reads * PRICE.readUnit;
    return row(name, added("requests"), writes, reads, carrying, lambda(samples) * PRICE.gbSecond);
  };
  const wholes = [];
  for (const sample of runs.Stream) wholes.push(await withWholeDrafts(sample));
  const pieces = mean(runs.Stream.map(({ calls }) => calls.filter((c) => c.sk === "tail" && c.writeUnits).length));
  const minutes = Math.ceil(usual(runs.Stream, "seconds") / 60);
  return [
    polled("the tail, as built", runs.Stream),
    polled("the whole draft", wholes),
    row("SQS, on paper", 3 * pieces, 0, 0, 3 * pieces * PRICE.sqsStandard, lambda(runs.Stream) * PRICE.gbSecond),
    row("WebSockets, on paper", pieces, 0, 0, pieces * SOCKET.message + minutes * SOCKET.minute, 2 * PRICE.invocation),
    polled("the long poll", runs["Long poll"]),
  ];
}

try {
  const names = Object.keys(CLIENTS);
  for (const name of names) await play(name, 10);
  const short = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++)
    for (const name of round < 2 ? names : ["Stream", "Long poll"]) short[name].push(await play(name, SHORT));
  const timed = conditions();
  // These are only counted, so they may run at once.
  const long = Object.fromEntries(await Promise.all(names.map(async (name) => [name, [await play(name, LONG)]])));

  const speedRow = (name) => {
    const [delays, rates, pieces] = ["delayMs", "perSecond", "pieces"].map((key) => valuesOf(short[name], key));
    const perSecond = [median(rates), Math.min(...rates)].map((rate) => number(rate, 1));
    return [name, number(median(delays)), number(Math.max(...delays)), ...perSecond, count(median(pieces))];
  };
  const text = [
    markdown([
      ["", "First piece, ms: median", "Worst", "Pieces a second: median", "Worst", "Pieces"],
      ...["Stream", "Long poll"].map(speedRow),
    ]),
    markdown([
      [
        "Tokens: path",
        "Requests added",
        "Write units",
        "Read units",
        "A million turns",
        "Lambda for `webhook`",
        "In all",
      ],
      ...(await costRows(SHORT, short)),
      ...(await costRows(LONG, long)),
    ]),
    `${timed}, ${ROUNDS} rounds, ${TOKENS_PER_SECOND} tokens a second.`,
  ].join("\n\n");
  console.log(text);
  if (process.argv.includes("--write")) writeBlock("stream", text);
} finally {
  await host.close().then(model.close);
  rmSync(dataDir, { recursive: true, force: true });
}
