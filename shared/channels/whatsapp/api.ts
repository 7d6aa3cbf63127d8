import type { CourierContext } from "../../agent/courier.ts";
import { type Answer, callApi } from "../api.ts";
import { explain, type GraphError } from "./errors.ts";

export type GraphAnswer<Result = unknown> = Answer<Result & { error: GraphError }>;

export function callGraph<Result>(
  { secrets, options, signal }: CourierContext,
  path: string,
  body?: object,
  token = secrets.token,
): Promise<GraphAnswer<Result>> {
  return callApi(`${options.apiUrl}/${path}`, { headers: { authorization: `Bearer ${token}` }, body, signal });
}

export function reasonOf({ status, body }: GraphAnswer): string {
  return `WhatsApp answered ${explain({ code: status, ...body.error })}`;
}

export async function resultOf<Result>(...request: Parameters<typeof callGraph>): Promise<Partial<Result>> {
  const answer = await callGraph<Result>(...request);
  if (answer.status >= 300) throw new Error(reasonOf(answer));
  return answer.body;
}
