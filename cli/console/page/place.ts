import { useEffect, useState } from "preact/hooks";

/** Where the person is. It lives in the URL's fragment, so links, reloading and the back button all work. */
export interface Place {
  view: string;
  params: Readonly<Record<string, string | undefined>>;
}

export function linkTo(view: string, params: Readonly<Record<string, string | number | undefined>> = {}): string {
  const given = Object.entries(params).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  return given.length === 0 ? `#/${view}` : `#/${view}?${new URLSearchParams(given)}`;
}

export function usePlace(): Place {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  const [, view, query] = /^#\/(\w+)\??(.*)/s.exec(hash) ?? [];
  return { view: view ?? "sessions", params: Object.fromEntries(new URLSearchParams(query)) };
}
