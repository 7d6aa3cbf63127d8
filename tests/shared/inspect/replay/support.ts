import * as z from "zod";
import { replay as replayFile, scriptedModel, testAgent } from "../../../../infra/testing/index.ts";
import { defineAgent } from "../../../../shared/index.ts";
import { readRecording } from "../../../../shared/inspect/replay/recording.ts";
import { replaySession } from "../../../../shared/inspect/replay/replay.ts";
import { toFixture } from "../../../../shared/inspect/replay/save.ts";
import { submit } from "../../../../shared/runtime/http/request.ts";
import { tool } from "../../../support/agents.ts";
import { folderWith } from "../../../support/folders.ts";

export const calling = (call, input = {}) => `Call ${JSON.stringify({ call, input })}`;
export const agentWith = (options) => defineAgent({ name: "test", instructions: "Be of use.", ...options });
export const refund = (options) =>
  tool("refund", () => "Refunded.", { input: z.object({ id: z.string() }), approval: "always", ...options });

function obey({ messages }) {
  const { role, text } = messages.at(-1);
  const call = role === "user" && /Call (\{.*\})$/.exec(text)?.[1];
  return call ? JSON.parse(call) : (/Say (.*)$/.exec(text)?.[1] ?? "Done.");
}

/** An agent whose model makes the calls that it is told to, after these messages. */
export async function played(options, texts = [], { sender, ...more } = {}) {
  const [agent, model] = [agentWith(options), scriptedModel(obey, { notes: () => "Noted." })];
  const bot = testAgent(agent, { model, secrets: more.secrets });
  const ports = bot.host.cloud.ports();
  const session = more.session ?? "http:test";
  for (const text of texts) {
    await submit(ports, { agent: "test", session }, { text, images: [], user: more.user }, sender && { sender });
    await bot.run();
  }
  const replay = (changed) => replaySession(ports, agentWith({ ...options, ...changed }), session);
  async function save() {
    const json = JSON.stringify(
      await toFixture(await readRecording(ports, "test", session), agent, more.secrets ?? {}),
    );
    const file = `${folderWith({ "saved.json": json })}/saved.json`;
    return { json, run: (changed, how) => replayFile(agentWith({ ...options, ...changed }), file, how) };
  }
  return { agent, bot, model, ports, replay, save };
}

export const storedIn = ({ host: { cloud } }) =>
  JSON.stringify([[...cloud.table.partitions].map(([pk, items]) => [pk, [...items]]), [...cloud.blobs.objects]]);
