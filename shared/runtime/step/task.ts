import { STRANGER } from "../../agent/people.ts";
import type { IncomingMessage } from "../../agent/receiver.ts";
import type { StepInput } from "../../engine/admit.ts";
import { turnConfig } from "../../engine/config.ts";
import { objectionTo } from "../../engine/flood.ts";
import type { Message } from "../../engine/input.ts";
import { textMessage } from "../../engine/text-message.ts";
import type { Snapshot } from "../../storage/log.ts";
import { noteAlias } from "../../storage/register.ts";
import { identify, withWorkspace } from "./access.ts";
import { screened, store } from "./attachments.ts";
import type { ChannelClient } from "./channel-client.ts";
import { introduced } from "./context.ts";
import type { StepDeps } from "./deps.ts";
import { noteSender } from "./standing.ts";

const BRIEF_MS = 60_000;

/** The input for a task that an event has set. A stranger's runs under an id that no message of theirs can have. */
export async function takeTask(
  deps: StepDeps,
  { ref, state }: Snapshot,
  client: ChannelClient,
  queued: IncomingMessage,
  atMs: number,
): Promise<StepInput | undefined> {
  const [{ agent, ports }, { channel, courier }] = [deps, client];
  const given = await withWorkspace(agent.people, client, queued);
  const [known, own] = [identify(agent.people, client, given.sender), `${channel.name}:${given.sender.id}`];
  if (known === undefined && !given.task?.isForStrangers) return undefined;
  const brief = await client.call(BRIEF_MS, async (ctx) => courier.brief?.(given, known !== undefined, ctx));
  if (brief === undefined) return undefined;

  const { text, target, file } = brief;
  const bare: Message = {
    ...textMessage(given.id, text, atMs),
    sender: known ?? { id: STRANGER + own },
    replyTo: { channel: channel.name, target, detail: given.detail, isGroup: given.group && true },
    hops: 0,
  };
  const message: Message = { ...introduced(state, bare, { about: given.about }), isTask: true, untrusted: true };
  if (objectionTo({ config: turnConfig(agent, state), state }, message)) return message;
  const content =
    "problem" in file
      ? client.clean(file.problem)
      : await screened(deps, ref, message, { bytes: Buffer.from(file.text), mediaType: file.mediaType });
  if (typeof content === "string") {
    ports.warn(`A task on ${channel.name} is left undone, since ${file.name} could not be read:`, { quoted: content });
    return { kind: "incomplete", message, problems: [`${file.name}: ${content}`], isEmpty: true };
  }

  if (known !== undefined) {
    await noteAlias(ports, agent, ref, { listed: known.id, own });
    await noteSender(deps, ref, client, known, given.sender);
  }
  await client.attempt((ctx) => courier.acknowledge?.(given, false, ctx));
  const { part, file: stored } = await store(deps, ref, file.name, content);
  return { ...message, parts: [...message.parts, part], files: [stored] };
}
