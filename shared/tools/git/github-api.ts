import type * as z from "zod";
import { messageOf } from "../../base/errors.ts";
import { parseOrUndefined } from "../../base/json.ts";
import { abridge } from "../../base/text/cut.ts";

export interface Api {
  url: string;
  token: string | undefined;
  signal: AbortSignal;
}

const REQUEST_MS = 60_000;

/** `subject` names what is asked for, in errors. No address in an answer is ever followed, so the token stays here. */
export async function get<Shape>(api: Api, path: string, shape: z.ZodType<Shape>, subject: string): Promise<Shape> {
  const hidden = (text: string): string => abridge(api.token ? text.replaceAll(api.token, "[token]") : text, 100);
  let response: Response;
  let body: unknown;
  try {
    response = await fetch(api.url + path, {
      headers: {
        accept: "application/vnd.github+json",
        "user-agent": "wakeloop",
        "x-github-api-version": "2022-11-28",
        ...(api.token && { authorization: `Bearer ${api.token}` }),
      },
      redirect: "manual",
      signal: AbortSignal.any([api.signal, AbortSignal.timeout(REQUEST_MS)]),
    });
    body = parseOrUndefined(await response.text());
  } catch (error) {
    api.signal.throwIfAborted();
    const cause = hidden(messageOf((error as Error).cause ?? error));
    throw new Error(`GitHub could not be reached at ${new URL(api.url).host} (${cause}). Try again later.`);
  }
  if (!response.ok) {
    const said = hidden(String((body as { message?: unknown } | undefined)?.message ?? "no reason given"));
    throw new Error(explain(response, said, subject, Boolean(api.token)));
  }
  const parsed = shape.safeParse(body);
  if (parsed.success) return parsed.data;
  throw new Error(`The answer for ${subject} is not what GitHub's API gives. Check the tool's "apiUrl".`);
}

function explain({ status, headers }: Response, said: string, subject: string, hasToken: boolean): string {
  const isSpent = headers.get("x-ratelimit-remaining") === "0";
  if (status === 429 || (status === 403 && (isSpent || headers.has("retry-after") || /rate limit/i.test(said)))) {
    const reset = new Date(Number(headers.get("x-ratelimit-reset") ?? Number.NaN) * 1000).toJSON();
    const seconds = Number(headers.get("retry-after"));
    const when = !seconds && isSpent && reset ? `after ${reset}` : `in ${seconds || 60} s`;
    return `GitHub's rate limit is used up. Try again ${when}.${hasToken ? "" : ' A "token" raises the limit.'}`;
  }
  if (status === 401) {
    return `GitHub answered 401 (${said}). ${hasToken ? "The token is wrong or has expired: replace it" : 'Give the tool a "token"'}.`;
  }
  const access = hasToken
    ? "The token needs to read the repository's contents and pull requests"
    : 'A private repository needs a "token"';
  if (status === 404) return `GitHub did not find ${subject} (${said}). Check the names. ${access}.`;
  if (status === 403) return `GitHub refused ${subject} (${said}). ${access}.`;
  if (status < 400) return `GitHub says that ${subject} has moved. List the repository's new name, and use that.`;
  return `GitHub answered ${status} for ${subject} (${said}). ${status >= 500 ? "Try again later" : "Ask for a smaller range, or another"}.`;
}
