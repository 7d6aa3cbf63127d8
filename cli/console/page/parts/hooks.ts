import { useEffect, useState } from "preact/hooks";

type Change<Value> = (change: (old: Value) => Value) => void;

/** State that outlasts its view and a reload, and ends with the tab. A change counts even after the view has gone. */
export function useKept<Value>(name: string, initial: Value): [Value, Change<Value>] {
  const read = (): Value => JSON.parse(sessionStorage.getItem(name) ?? "null") ?? initial;
  const [kept] = useState(() => ({ value: read() }));
  const [, show] = useState(kept.value);
  return [
    kept.value,
    (change) => {
      kept.value = change(kept.value);
      show(kept.value);
      try {
        sessionStorage.setItem(name, JSON.stringify(kept.value));
      } catch {
        // The store is full, so this lasts only as long as the view.
      }
    },
  ];
}

/** The time, which moves on by itself while `isTicking`. */
export function useNow(isTicking: boolean): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setTick(Date.now()), 500) : undefined;
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}
