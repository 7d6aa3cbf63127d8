import type { IncomingMessage, ServerResponse } from "node:http";
import { sendJson } from "../../infra/local/loopback.ts";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { badRequest, Refusal } from "../../shared/runtime/http/refusal.ts";
import { operations } from "./operations.ts";
import type { Subject } from "./subject.ts";

const BODY_BYTES_MAX = 1024 * 1024;

/** Answers `POST /api/NAME`, whose body is the operation's input. */
export async function respond(
  subject: Subject,
  name: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  try {
    if (request.method !== "POST" || !Object.hasOwn(operations, name))
      throw new Refusal(404, "E_NOT_FOUND", "The console has no such operation. Reload the page.");
    const operation = operations[name as keyof typeof operations];
    sendJson(response, 200, await operation.run(subject, await readJson(request)));
  } catch (error) {
    const { code, message } = error instanceof WakeloopError ? error : unreachable(subject, error);
    const status = error instanceof Refusal ? error.status : /^E_(USAGE|BAD_|NO_)/.test(code) ? 400 : 503;
    sendJson(response, status, { error: { code, message } });
  }
}

function unreachable({ stage }: Subject, error: unknown): WakeloopError {
  const advice =
    stage === undefined
      ? 'If "wakeloop dev" has stopped or restarted, start the console again.'
      : "Check your connection, and that your AWS credentials have not expired.";
  return new WakeloopError("E_UNAVAILABLE", `The agent's storage could not be read (${messageOf(error)}). ${advice}`);
}

/** Past the limit it reads on and keeps nothing, so that the page gets to see the refusal. */
async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= BODY_BYTES_MAX) chunks.push(chunk);
  }
  if (bytes > BODY_BYTES_MAX) throw new Refusal(413, "E_BODY_TOO_LARGE", "The message is over 1 MiB. Send less.");
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw badRequest("The body is not valid JSON. Send an object, such as {}.");
  }
}
