import type { Channel } from "../../agent/channel.ts";
import type { Received, Receiver, WebhookRequest } from "../../agent/receiver.ts";
import { revealAll } from "../../agent/secret.ts";
import { messageOf } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import { count } from "../../base/text/cut.ts";
import { Incoming } from "../../engine/incoming.ts";
import { sendAndInterrupt } from "../../storage/stop.ts";
import { BODY_BYTES_MAX, checkShape, textOfBody } from "./body.ts";
import { Refusal } from "./refusal.ts";

type Listening = Pick<Channel, "name" | "secrets" | "options">;

/** Verifies a platform's request, queues what it holds, and only then acknowledges it. */
export async function handleWebhook(
  ports: Ports,
  agent: string,
  channel: Listening,
  receiver: Receiver,
  raw: Request,
): Promise<Response> {
  const request = {
    method: raw.method,
    url: new URL(raw.url),
    headers: raw.headers,
    body: new Uint8Array(await raw.arrayBuffer()),
  };
  if (request.body.length > BODY_BYTES_MAX)
    throw new Refusal(
      413,
      "E_BODY_TOO_LARGE",
      `The body is over the limit of ${count(BODY_BYTES_MAX, "byte")}. Send less.`,
    );
  checkShape(textOfBody(request.body));
  const received = await receive(ports, channel, receiver, request);
  if (received === "unauthorized") {
    throw new Refusal(401, "E_UNAUTHORIZED", "The signature is missing, wrong or too old. Check the channel's secret.");
  }
  const { ignored = [] } = received;
  if (ignored.length > 0)
    ports.warn(`A ${channel.name} webhook had ${count(ignored.length, "unreadable part")}. The rest was taken:`, {
      quoted: `${ignored[0]}.`,
    });

  try {
    for (const given of received.incoming) {
      const { data: incoming, error } = Incoming.safeParse(given);
      if (incoming === undefined) {
        ports.warn(`A ${channel.name} event was ignored: it has no valid "${error.issues[0]?.path.join(".")}".`);
        continue;
      }
      const session = `${channel.name}:${incoming.conversation}`;
      await sendAndInterrupt(ports, agent, {
        kind: "incoming",
        session,
        channel: channel.name,
        incoming,
        atMs: ports.clock.now(),
      });
    }
  } catch (error) {
    if (received.failure === undefined) throw error;
    ports.warn(`A ${channel.name} message could not be stored. ${messageOf(error)}`);
    return received.failure;
  }
  return received.response ?? new Response(null);
}

async function receive(
  ports: Ports,
  { name, secrets, options }: Listening,
  receiver: Receiver,
  request: WebhookRequest,
): Promise<Received> {
  const settings = {
    secrets: await revealAll(ports.secrets, "webhook", secrets.receiver),
    options,
    nowMs: ports.clock.now(),
  };
  try {
    return await receiver.receive(request, settings);
  } catch (error) {
    // A platform would send it again for days, and hold up whatever is behind it.
    ports.warn(`A ${name} webhook was ignored:`, { quoted: `${messageOf(error)}.` });
    return { incoming: [] };
  }
}
