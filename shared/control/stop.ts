import type { Ports } from "../ports.ts";
import { sendInput } from "../queue/send.ts";
import type { Sender } from "../session/input.ts";
import { textMessage } from "../session/text-message.ts";

/** Whoever has the AWS credentials or the data folder. No channel can be named so that its people have this id. */
export const OPERATOR: Sender = { id: "(operator)" };

/** Queues a `/stop` for a session of any channel, and returns that message's id. */
export async function requestStop(ports: Ports, agent: string, session: string): Promise<string> {
  const message = textMessage(`stop_${ports.randomId()}`, "/stop", ports.clock.now());
  await sendInput(ports, { agent, session }, { ...message, sender: OPERATOR, replyTo: null, hops: 0 });
  return message.id;
}
