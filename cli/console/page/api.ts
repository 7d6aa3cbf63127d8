import { useEffect, useRef, useState } from "preact/hooks";
import type { operations } from "../operations.ts";

type Operations = typeof operations;
export type Name = keyof Operations;
export type Input<Of extends Name> = Parameters<Operations[Of]["handle"]>[1];
export type Output<Of extends Name> = Awaited<ReturnType<Operations[Of]["handle"]>>;

export interface Query<Data> {
  data?: Data;
  /** Why the latest attempt failed. `data` is then that of an earlier one. */
  problem?: string;
  refresh(): void;
}

/** Moves the key out of the address, so that a link or a screenshot does not give it away. */
export function keepKey(): void {
  const key = new URLSearchParams(location.search).get("key");
  if (key === null) return;
  localStorage.setItem("key", key);
  history.replaceState(null, "", `/${location.hash}`);
}

export async function call<Of extends Name>(name: Of, input: Input<Of>): Promise<Output<Of>> {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${localStorage.getItem("key")}`, "content-type": "application/json" },
    body: JSON.stringify(input),
  }).catch(() => {
    throw new Error("The console's server does not answer. If it has stopped, start it and open the new address.");
  });
  const body = await response.json();
  if (response.ok) return body;
  throw new Error(body.error.message.replace(`${body.error.code}: `, ""));
}

export interface QueryOptions<Of extends Name> {
  /** How long after one answer to ask again. A hidden tab does not ask, since on AWS each read is billed. */
  everyMs?(data: Output<Of> | undefined): number;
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
  const [answer, setAnswer] = useState<{ id?: string; data?: Output<Of>; problem?: string }>({});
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
        const next: Omit<typeof answer, "id"> = await call(name, { ...input, ...latest.current.hints }).then(
          (data) => ({ data, problem: undefined }),
          (error: Error) => ({ problem: error.message }),
        );
        if (isWanted) setAnswer((old) => ({ ...(old.id === id && old), id, ...next }));
        const delayMs = latest.current.everyMs?.(next.data);
        await (delayMs === undefined ? woken : Promise.race([woken, visibleAfter(delayMs)]));
      }
    })();
    return () => {
      isWanted = false;
    };
  }, [id, options.isOff]);

  return { ...(answer.id === id && answer), refresh: () => wake.current?.() };
}

async function visibleAfter(delayMs: number): Promise<void> {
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
