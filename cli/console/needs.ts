import { GetQueueAttributesCommand } from "@aws-sdk/client-sqs";
import * as z from "zod/mini";
import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { OPERATOR } from "../../shared/agent/people.ts";
import { deadLetters } from "../../shared/aws/dead-letters.ts";
import { sqsClient } from "../../shared/aws/queue.ts";
import { messageOf } from "../../shared/base/errors.ts";
import type { Ports } from "../../shared/base/ports.ts";
import { sum } from "../../shared/base/text/tokens.ts";
import { textMessage } from "../../shared/engine/text-message.ts";
import { BY_OPERATOR } from "../../shared/inspect/names.ts";
import { NeedsReader } from "../../shared/inspect/needs.ts";
import { badRequest } from "../../shared/runtime/http/refusal.ts";
import { sweep } from "../../shared/runtime/schedules/sweep.ts";
import { sendInput } from "../../shared/storage/queue/send.ts";
import { operation, type Subject } from "./operation.ts";

const readers = new WeakMap<Ports, { agent: Agent; reader: NeedsReader }>();
const clients = new WeakMap<Environment, ReturnType<typeof sqsClient>>();

function readerOf({ ports, agent }: Subject): NeedsReader {
  const known = readers.get(ports);
  const reader = known?.agent === agent ? known.reader : new NeedsReader(ports, agent);
  readers.set(ports, { agent, reader });
  return reader;
}

/** Asking a queue for its size hides no letter from the sweep, as receiving would. */
async function countDeadLetters(env: Environment): Promise<number> {
  const urls = [env.WAKELOOP_INBOX_DEAD_URL, env.WAKELOOP_WORK_DEAD_URL].filter((url) => url !== undefined);
  const sizes = urls.map(async (QueueUrl) => {
    const client = clients.get(env) ?? sqsClient(env);
    clients.set(env, client);
    const AttributeNames = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"] as const;
    const { Attributes } = await client.send(
      new GetQueueAttributesCommand({ QueueUrl, AttributeNames: [...AttributeNames] }),
    );
    return sum(AttributeNames, (name) => Number(Attributes?.[name] ?? 0));
  });
  return sum(await Promise.all(sizes), Number);
}

export const needsOperations = {
  needs: operation({}, async (subject) => {
    const [needs, dead] = await Promise.all([
      readerOf(subject).read(),
      countDeadLetters(subject.env).then(
        (count) => ({ count, problem: undefined }),
        (error: unknown) => ({ count: 0, problem: messageOf(error) }),
      ),
    ]);
    return { ...needs, dead };
  }),

  answerNeed: operation({ id: z.string(), isApproved: z.boolean(), as: z.string() }, async (subject, input) => {
    const { ports, agent } = subject;
    const need = (await readerOf(subject).read()).needs.find(({ id }) => id === input.id);
    if (need?.kind !== "approval") throw badRequest("That request is over: it was answered, stopped, or has expired.");
    if (!need.answerers.some(({ id }) => id === input.as))
      throw badRequest(`${input.as} may not answer that request. Choose one of its approvers.`);
    const text = `/${input.isApproved ? "approve" : "deny"} ${need.reference}`;
    // An answer from before its request counts for nothing, and this machine's clock may be behind.
    const message = textMessage(`verdict_${ports.randomId()}`, text, Math.max(ports.clock.now(), need.atMs));
    const sender = input.as === OPERATOR.id ? OPERATOR : { id: input.as, name: BY_OPERATOR };
    await sendInput(ports, { agent: agent.name, session: need.desk }, { ...message, sender, replyTo: null, hops: 0 });
    return { id: message.id };
  }),

  dismissFailures: operation({ id: z.optional(z.string()), upToMs: z.number() }, async (subject, input) => {
    await readerOf(subject).dismiss(input);
    return input;
  }),

  redrive: operation({}, async ({ ports, env }) => {
    const { inbox, work, failures } = await sweep({ ...ports, warn() {} }, deadLetters(env), { isForced: true });
    if (failures.length > 0) throw failures[0];
    return { returned: inbox.returned + work.returned, left: inbox.left + work.left };
  }),
};
