// `npm run test:live`: two turns with a tool, through the local host, against the provider that the environment names.
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import * as z from "zod";
import { SessionClient } from "../../dist/cli/client.js";
import { announceModel } from "../../dist/cli/hosting.js";
import { main, tell } from "../../dist/cli/terminal.js";
import { startHost } from "../../dist/infra/local/host.js";
import { loadEnvFiles } from "../../dist/infra/project/env-file.js";
import { namesProvider } from "../../dist/shared/agent/model-settings.js";
import { messageOf, WakeloopError } from "../../dist/shared/base/errors.js";
import { defineAgent, defineTool } from "../../dist/shared/index.js";

/** A model can learn these only from the tool. */
const CODES = { red: randomBytes(4).toString("hex"), blue: randomBytes(4).toString("hex") };

const doorCode = defineTool({
  name: "door_code",
  description: "Look up the code of a door.",
  input: z.object({ door: z.enum(["red", "blue"]) }),
  run: ({ door }) => CODES[door],
});

function modelOptions() {
  try {
    const text = { type: "string" };
    const { effort, ...model } = parseArgs({ options: { provider: text, api: text, id: text, effort: text } }).values;
    return { ...model, reasoningEffort: effort };
  } catch (error) {
    throw new WakeloopError("E_USAGE", `${messageOf(error)}. The options are --provider, --api, --id and --effort.`);
  }
}

async function converse(client) {
  await client.catchUp();
  // The second turn sends the first one's call and reasoning back, which is where providers differ most.
  for (const [door, code] of Object.entries(CODES)) {
    const [question, replies] = [`What is the code of the ${door} door?`, []];
    tell(`> ${question}`);
    await client.send(question);
    await client.follow({ onReply: ({ text }) => replies.push(text), onProgress() {} });
    tell(replies.join("\n"));
    if (!replies.some((text) => text.toLowerCase().includes(code)))
      throw new WakeloopError(
        "E_LIVE",
        `The reply above lacks the tool's result, ${code}. See docs/reference/models.md.`,
      );
  }
}

await main(async () => {
  loadEnvFiles(process.cwd());
  const model = modelOptions();
  if (!namesProvider(model, process.env)) {
    throw new WakeloopError(
      "E_MODEL_MISSING",
      "No provider is named. Set OPENAI_MODEL and either OPENAI_API_KEY or OPENAI_BASE_URL, in the environment or .env.",
    );
  }
  const agent = defineAgent({
    name: "live",
    instructions: "Look codes up with your tool, and quote them exactly.",
    model,
    tools: [doorCode],
    limits: { stepsPerTurn: 5 },
  });
  const dataDir = mkdtempSync(join(tmpdir(), "wakeloop-"));
  process.on("exit", () => rmSync(dataDir, { recursive: true, force: true }));
  const host = await startHost({ agent, dataDir, env: process.env, warn: tell });
  announceModel(host.model);
  await converse(new SessionClient(host.door, "live")).finally(() => host.close());
  tell("Passed: the model called the tool and used its result, in both turns.");
});
