import type { ApiError } from "@grammyjs/types";
import type { CourierContext } from "../../agent/courier.ts";
import { type Answer, callApi } from "../api.ts";

export type BotContext = Pick<CourierContext, "secrets" | "options" | "signal">;
export type BotAnswer<Result> = Answer<Omit<ApiError, "ok"> & { ok: boolean; result: Result }>;

/** Left unsaid, Telegram would keep whatever list the bot had before. */
export const UPDATE_KINDS = ["message", "edited_message", "callback_query", "stopped_message_generation"];

export function callBot<Result>(
  { secrets, options, signal }: BotContext,
  method: string,
  body: object = {},
): Promise<BotAnswer<Result>> {
  return callApi(`${options.apiUrl}/bot${secrets.token}/${method}`, { body, signal });
}

export function reasonOf({ status, body }: BotAnswer<unknown>): string {
  return `Telegram answered ${body.error_code ?? status}: ${body.description ?? "no reason given"}`;
}

export async function resultOf<Result>(ctx: BotContext, method: string, body?: object): Promise<Result> {
  const answer = await callBot<Result>(ctx, method, body);
  if (!answer.body.ok || answer.body.result === undefined) throw new Error(reasonOf(answer));
  return answer.body.result;
}
