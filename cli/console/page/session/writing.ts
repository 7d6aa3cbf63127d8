import { useEffect, useState } from "preact/hooks";
import type { ChatEntry } from "../../../../shared/inspect/chat.ts";
import { stream, visibleAfter } from "../api.ts";
import type { SessionView } from "./view.ts";

const AGAIN_MS = 1000;

/** The answer that the model is writing. It stays until the chat has it, or has caught up with the turn's end. */
export function useWriting(view: SessionView, messages: readonly ChatEntry[], isCaughtUp: boolean): string {
  const { session, live, isRunning } = view;
  // Other channels show their drafts on their own platforms.
  const hasDrafts = isRunning && /^(http|sub_agent):/.test(session);
  const turn = hasDrafts && live?.status === "working" ? live.turn : undefined;
  const [written, setWritten] = useState({ text: "", seq: 0 });

  useEffect(() => {
    if (turn === undefined) return;
    const gone = new AbortController();
    async function listen(seq: number): Promise<void> {
      let [id, text] = ["", ""];
      for await (const piece of stream(session, gone.signal)) {
        if (document.hidden) return;
        [id, text] = [piece.id, piece.kind === "retract" ? "" : (piece.id === id ? text : "") + piece.delta];
        setWritten({ text, seq });
      }
    }
    void (async () => {
      // A stream that breaks costs only the draft, and the polling says why.
      for (await visibleAfter(0); !gone.signal.aborted; await visibleAfter(AGAIN_MS))
        await listen(turn.seq).catch(() => {});
    })();
    return () => gone.abort();
  }, [turn?.id]);

  const isOver = isCaughtUp && turn?.seq !== written.seq;
  useEffect(() => {
    if (isOver && written.text !== "") setWritten({ text: "", seq: 0 });
  }, [isOver, written]);
  const isSaid = messages.some(
    ({ role, seq, text }) => role === "assistant" && seq >= written.seq && text.startsWith(written.text),
  );
  return isOver || isSaid ? "" : written.text;
}
