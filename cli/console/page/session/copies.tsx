import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Saved } from "../../copies.ts";
import { call, useAction } from "../api.ts";
import { Notice } from "../parts/states.tsx";
import { linkTo } from "../place.ts";
import { download } from "./download.ts";

/** Under a finished turn. An eval case is of the whole conversation, so only the latest turn offers one. */
export function Copies({ session, turn, isLatest }: { session: string; turn: string; isLatest: boolean }): VNode {
  const { run, problem } = useAction();
  const [news, setNews] = useState<string>();
  const button = (label: string, act: () => Promise<string | undefined>): VNode => (
    <button
      type="button"
      class="button"
      onClick={() =>
        run(async () => {
          setNews("Working…");
          setNews(await act().finally(() => setNews(undefined)));
        })
      }
    >
      {label}
    </button>
  );
  async function fork(): Promise<undefined> {
    location.hash = linkTo("session", { name: (await call("fork", { session, turn })).session });
  }
  function save(name: string, { text, notes }: Saved): string {
    download(name, text);
    const caution = "Ids, names and secrets are replaced, but not what people said, so read it before you share it.";
    return [`Downloaded ${name}.`, caution, ...notes].join(" ");
  }
  return (
    <div class="copies">
      <div class="actions">
        {button("Fork from here", fork)}
        {button("Save as test", async () => save("replay.json", await call("saveReplay", { session, turn })))}
        {isLatest && button("Save as eval", async () => save("evals.yaml", await call("saveCase", { session })))}
      </div>
      {news !== undefined && <Notice tone="plain">{news}</Notice>}
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
    </div>
  );
}
