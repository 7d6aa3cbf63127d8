import { useEffect, useRef, useState } from "preact/hooks";
import type { Written } from "../live.ts";
import type { operations } from "../operations.ts";

type Operations = typeof operations;
export type Name = keyof Operations;
export type Input<Of extends Name> = Parameters<Operations[Of]["handle"]>[1];
export type Output<Of extends Name> = Awaited<ReturnType<Operations[Of]["handle"]>>;

export interface Query<Data> {
  data?: Data;
  /** Why the latest attempt failed. `data` is then that of an earlier one. */
  problem?: string;
  /** The `version` for which `data` was asked. */
  version?: unknown;
  refresh(): void;
}

/** Moves the key out of the address, so that a link or a screenshot does not give it away. */
export function keepKey(): void {
  const key = new URLSearchParams(location.search).get("key");
  if (key === null) return;
  localStorage.setItem("key", key);
  history.replaceState(null, "", `/${location.hash}`);
}

/** The server is down, as it is while `dev` restarts. */
class Unreachable extends Error {
  override readonly message = "The console's server does not answer. This page goes on when it is back.";
}

const RECONNECT_MS = 2000;

/** What stands for the key during one run of the server. The key itself is never sent, since the port may change hands. */
let proof = "";

async function prove(challenge: string): Promise<string> {
  const bytes = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text);
  const secret = bytes(localStorage.getItem("key") || "none");
  const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  return btoa(String.fromCharCode(...new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes(challenge)))));
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const unreachable = (): never => {
    throw new Unreachable();
  };
  const send = (): Promise<Response> => {
    const headers = { authorization: `Bearer ${proof}`, "content-type": "application/json" };
    return fetch(`/api/${path}`, { ...init, headers }).catch(unreachable);
  };
  let response = await send();
  const challenge = response.headers.get("x-challenge");
  if (challenge !== null) {
    proof = await prove(challenge);
    response = await send();
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(unreachable);
  throw new Error(error.message.replace(`${error.code}: `, ""));
}

export async function call<Of extends Name>(name: Of, input: Input<Of>): Promise<Output<Of>> {
  return (await request(name, { method: "POST", body: JSON.stringify(input) })).json();
}

/** `EventSource` could carry the key only in its address. Each of the server's events is one line. */
export async function* stream(session: string, signal: AbortSignal): AsyncGenerator<Written> {
  const { body } = await request(`stream?${new URLSearchParams({ session })}`, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value !== undefined; read = await reader?.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
  }
}

export interface QueryOptions<Of extends Name> {
  /** How long after one answer to ask again. A hidden tab does not ask, since on AWS each read is billed. */
  everyMs?(data: Output<Of> | undefined): number | undefined;
  /** Asks again when this changes, and shows the old answer meanwhile. */
  version?: unknown;
  /** More input, which may change without making the old answer wrong. */
  hints?: Partial<Input<Of>>;
  /** There is nothing to ask for yet. */
  isOff?: boolean;
}

/** One request at a time, however fast `version` changes, so that a slow store still gets its answers shown. */
export function useQuery<Of extends Name>(
  name: Of,
  input: Input<Of>,
  options: QueryOptions<Of> = {},
): Query<Output<Of>> {
  const id = JSON.stringify([name, input]);
  const [answer, setAnswer] = useState<{ id?: string; data?: Output<Of>; problem?: string; version?: unknown }>({});
  const latest = useRef(options);
  const wake = useRef<(() => void) | undefined>(undefined);
  latest.current = options;

  useEffect(() => wake.current?.(), [options.version]);
  useEffect(() => {
    let isWanted = true;
    void (async () => {
      while (isWanted && !options.isOff) {
        const woken = new Promise<void>((done) => {
          wake.current = done;
        });
        const { version } = latest.current;
        let retryMs: number | undefined;
        const next: Omit<typeof answer, "id"> = await call(name, { ...input, ...latest.current.hints }).then(
          (data) => ({ data, version, problem: undefined }),
          (error: Error) => {
            if (error instanceof Unreachable) retryMs = RECONNECT_MS;
            return { problem: error.message };
          },
        );
        if (isWanted) setAnswer((old) => ({ ...(old.id === id && old), id, ...next }));
        const delayMs = retryMs ?? latest.current.everyMs?.(next.data);
        await (delayMs === undefined ? woken : Promise.race([woken, visibleAfter(delayMs)]));
      }
    })();
    return () => {
      isWanted = false;
    };
  }, [id, options.isOff]);

  return { ...(answer.id === id && answer), refresh: () => wake.current?.() };
}

export async function visibleAfter(delayMs: number): Promise<void> {
  await new Promise((done) => setTimeout(done, delayMs));
  if (document.hidden) await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
}

/** Runs one change at a time, and keeps its failure to show. Resolves with whether it succeeded. */
export function useAction(): { run(change: () => Promise<unknown>): Promise<boolean>; problem?: string } {
  const [problem, setProblem] = useState<string>();
  const isBusy = useRef(false);
  async function run(change: () => Promise<unknown>): Promise<boolean> {
    if (isBusy.current) return false;
    isBusy.current = true;
    const failure = await change().then(
      () => undefined,
      (error: Error) => error.message,
    );
    isBusy.current = false;
    setProblem(failure);
    return failure === undefined;
  }
  return { run, problem };
}
