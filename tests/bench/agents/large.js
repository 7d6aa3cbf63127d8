import { randomBytes } from "node:crypto";
import { defineAgent, defineTool, secret, toolReturn } from "wakeloop";
import { telegram } from "wakeloop/channels";
import * as z from "zod";
import { options } from "./options.js";
import { readProse } from "./task.js";

const PIECE_CHARS = 500_000;
const { BENCH_WINDOW = 128_000, BENCH_READ_PARALLEL = 1, BENCH_OUTSIDE = "https://outside.invalid" } = process.env;

const produce = defineTool({
  name: "produce",
  description: "Produce files, text to read in batches, or a result.",
  input: z.object({ files: z.number().default(0), pieces: z.number().default(0), chars: z.number().default(0) }),
  *run({ files, pieces, chars }) {
    const text = (length) => `文${readProse(0, PIECE_CHARS).repeat(Math.ceil(length / PIECE_CHARS))}`.slice(0, length);
    for (let file = 0; file < files; file++)
      yield toolReturn(randomBytes(20 * 2 ** 20), { category: "file", name: `${file}.bin` });
    for (let piece = 0; piece < pieces; piece++) yield toolReturn(text(PIECE_CHARS), { category: "map" });
    return text(chars) || "Done.";
  },
});

export default defineAgent({
  ...options,
  model: { ...options.model, contextTokens: Number(BENCH_WINDOW) },
  transcriptionModel: { id: "bench-speech" },
  readParallel: Number(BENCH_READ_PARALLEL),
  tools: [produce],
  channels: [
    ...options.channels,
    telegram({
      token: secret("TELEGRAM_TOKEN"),
      webhookSecret: secret("TELEGRAM_SECRET"),
      allow: ["telegram:1"],
      apiUrl: BENCH_OUTSIDE,
    }),
  ],
  limits: { ...options.limits, tokensPerTurn: 1_000_000_000 },
});
