import type { Manifest } from "../../agent/manifest.ts";
import { reveal } from "../../agent/secret.ts";
import { parseOrUndefined } from "../../base/json.ts";
import type { Ports } from "../../base/ports.ts";
import { count } from "../../base/text/cut.ts";
import { isSame } from "../../channels/verify.ts";
import { callbackPath } from "../../storage/callback.ts";
import { readEntry } from "../../storage/directory.ts";
import { entryKey } from "../../storage/keys.ts";
import { sendToInbox, sendToWork } from "../../storage/queue/send.ts";
import { sessionOfKey } from "../waits/key.ts";
import { bearerIn } from "./auth.ts";
import { checkShape, textOfBody } from "./body.ts";
import { badRequest, Refusal } from "./refusal.ts";
import { checkName } from "./request.ts";

// What other programs send: a trigger's event, an event that calls wait for, and a request to one call's own address.

/** As EventBridge allows. */
export const EVENT_BYTES_MAX = 256 * 1024;

/** Resolves with the event's id once it is durable. */
export async function postTrigger(ports: Ports, manifest: Manifest, name: string, request: Request): Promise<string> {
  const declared = manifest.triggers?.find((trigger) => trigger.name === name)?.options.secret;
  if (declared === undefined)
    throw new Refusal(404, "E_NOT_FOUND", 'There is no trigger of this name that has a "secret". Check the address.');
  const [{ headers }, body] = [request, await bytesOf(request)];
  const [secret, bearer] = [await reveal(ports.secrets, "webhook", declared), bearerIn(headers.get("authorization"))];
  const isSigned = async (): Promise<boolean> =>
    (await import("./standard-webhooks.ts")).isSigned(secret, headers, body, ports.clock.now());
  if (!(bearer !== undefined && isSame(bearer, secret)) && !(await isSigned())) {
    const advice = "Send the trigger's secret as Authorization: Bearer SECRET, or a Standard Webhooks signature.";
    throw new Refusal(401, "E_UNAUTHORIZED", `The secret or the signature is missing, wrong or too old. ${advice}`);
  }
  const named = headers.get("webhook-id") || headers.get("idempotency-key");
  const event: unknown = JSON.parse(jsonIn(body));
  if (event === null) throw badRequest('The event is null. Send a JSON value such as {"title": "The disk is full"}.');
  return queueTrigger(ports, manifest.name, name, event, named ? checkName("The event's id", named) : undefined);
}

/** It goes by the work queue, since `prompt` is the agent's code, which `webhook` never loads. An event with no id is always new. */
export async function queueTrigger(
  ports: Ports,
  agent: string,
  name: string,
  payload: unknown,
  id = `event_${ports.randomId()}`,
): Promise<string> {
  await sendToWork(ports, { agent, session: "" }, { kind: "trigger", name, id, atMs: ports.clock.now(), payload });
  return id;
}

export async function postEvent(ports: Ports, agent: string, key: string, request: Request): Promise<void> {
  const bytes = await bytesOf(request);
  const body = bytes.length === 0 ? "" : jsonIn(bytes);
  await sendToInbox(ports, agent, {
    kind: "event",
    session: sessionOfKey(checkName("The key", key)),
    body,
    atMs: ports.clock.now(),
  });
}

/** Whoever calls back may send anything that is text, unless they say that it is JSON. */
export async function postCallback(ports: Ports, agent: string, request: Request): Promise<void> {
  const { pathname } = new URL(request.url);
  const [path = "", hashed, callId = ""] =
    /\/callbacks\/([0-9a-f]{32})\/(call_\w{1,64})\/[0-9a-f]{32}$/.exec(pathname) ?? [];
  const entry = hashed === undefined ? undefined : await readEntry(ports, entryKey(agent, hashed));
  if (entry?.kind !== "session" || !isSame(path, callbackPath(entry.session, entry.attempt, callId)))
    throw new Refusal(404, "E_NOT_FOUND", "There is no such callback. Use ctx.callbackUrl as it is.");
  const bytes = await bytesOf(request);
  const isJson = bytes.length > 0 && /json/i.test(request.headers.get("content-type") ?? "");
  const body = isJson ? jsonIn(bytes) : textOfBody(bytes);

  const [{ Logs }, { openCall }] = await Promise.all([import("../../storage/log.ts"), import("../../engine/waits.ts")]);
  if (openCall((await new Logs(ports, agent).load(entry.session)).state, callId) === undefined)
    throw new Refusal(410, "E_WAIT_OVER", "This call is over, so its address takes nothing more.");
  await sendToInbox(ports, agent, { kind: "callback", session: entry.session, callId, body });
}

async function bytesOf(request: Request): Promise<Uint8Array> {
  return withinLimit(new Uint8Array(await request.arrayBuffer()));
}

/** For an event that comes by no request. */
export function parseEvent(bytes: Uint8Array): unknown {
  return JSON.parse(jsonIn(withinLimit(bytes)));
}

function withinLimit(bytes: Uint8Array): Uint8Array {
  if (bytes.length <= EVENT_BYTES_MAX) return bytes;
  const problem = `The event is over the limit of ${count(EVENT_BYTES_MAX, "byte")}. Send less, or an address to fetch it from.`;
  throw new Refusal(413, "E_BODY_TOO_LARGE", problem);
}

function jsonIn(bytes: Uint8Array): string {
  const json = textOfBody(bytes);
  checkShape(json);
  if (parseOrUndefined(json) !== undefined) return json;
  throw badRequest('The event is not valid JSON. Send UTF-8 such as {"status": "done"}.');
}
