import { textMessage } from "../../../shared/engine/text-message.ts";
import { Logs } from "../../../shared/storage/log.ts";

/** Writes one message straight into a session's log, with no step. */
export async function seed(ports, session, text = "Hello.", sender = "http:ana") {
  const logs = new Logs(ports, "test");
  const message = { ...textMessage(ports.randomId(), text, ports.clock.now()), sender: { id: sender } };
  await logs.commit(await logs.load(session), [{ kind: "commanded", message: { ...message, replyTo: null, hops: 0 } }]);
}
