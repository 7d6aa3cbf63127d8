import type { Channel } from "../../shared/agent/channel.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { render } from "../../shared/base/text/render.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import { backoffMs } from "../../shared/base/time/timers.ts";
import { callBot, reasonOf, UPDATE_KINDS } from "../../shared/channels/telegram/api.ts";

const POLL_SECONDS = 25;
const CONFLICT =
  "The bot has a webhook, or another program polls it. Use a second bot for --poll, so that the first keeps working.";

/**
 * Fetches a bot's updates and posts them to the local webhook, as Telegram would, until `stop` aborts.
 * Telegram forgets an update when a later offset is asked for, which is only once that update is durable here.
 */
export async function pollTelegram(
  { secrets: declared, options }: Channel,
  { env, hostUrl, warn }: { env: Environment; hostUrl: string; warn(text: string): void },
  stop: AbortSignal,
): Promise<void> {
  const [token = "", webhookSecret = ""] = [declared.courier.token, declared.receiver.webhookSecret].map((own) =>
    env[own?.secretName ?? ""]?.trim(),
  );
  let [offset, failures, lastProblem] = [0, 0, ""];
  while (!stop.aborted) {
    try {
      const ctx = {
        secrets: { token },
        options,
        signal: AbortSignal.any([stop, AbortSignal.timeout((POLL_SECONDS + 10) * 1000)]),
      };
      const answer = await callBot<{ update_id: number }[]>(ctx, "getUpdates", {
        offset,
        timeout: POLL_SECONDS,
        allowed_updates: UPDATE_KINDS,
      });
      if (!Array.isArray(answer.body.result)) throw new Error(answer.status === 409 ? CONFLICT : reasonOf(answer));
      for (const update of answer.body.result) {
        const headers = { "x-telegram-bot-api-secret-token": webhookSecret };
        const response = await fetch(`${hostUrl}/webhooks/telegram`, {
          method: "POST",
          headers,
          body: JSON.stringify(update),
        });
        const text = await response.text();
        if (!response.ok) throw new Error(text);
        offset = update.update_id + 1;
      }
      [failures, lastProblem] = [0, ""];
      // A server that does not hold a poll open would otherwise be asked without pause.
      if (answer.body.result.length === 0) await systemClock.sleep(200, stop);
    } catch (error) {
      const problem = render(error).replaceAll(token, "[secret]");
      if (!stop.aborted && problem !== lastProblem)
        warn(`Telegram could not be polled, and will be tried again. ${problem}`);
      lastProblem = problem;
      await systemClock.sleep(backoffMs(++failures), stop);
    }
  }
}
