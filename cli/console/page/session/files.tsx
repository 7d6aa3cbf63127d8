import type { VNode } from "preact";
import type { ListedFile } from "../../../../shared/engine/stored-file.ts";
import { call, useAction } from "../api.ts";
import { bytes } from "../format.ts";
import { Notice } from "../parts/states.tsx";
import { download } from "./download.ts";

/** The files of the record `seq`. */
export function Files({ session, seq, files }: { session: string; seq: number; files: ListedFile[] }): VNode {
  const { run, problem } = useAction();
  async function save({ name, blob }: ListedFile): Promise<void> {
    const { base64 } = await call("file", { session, seq, blob });
    download(
      name,
      Uint8Array.from(atob(base64), (char) => char.charCodeAt(0)),
    );
  }
  return (
    <div class="actions">
      {files.map((file) => (
        <button
          key={file.blob}
          type="button"
          class="button file"
          title="Download"
          onClick={() => run(() => save(file))}
        >
          <bdi>{file.name}</bdi> {file.size !== undefined && <span class="muted">{bytes(file.size)}</span>}
        </button>
      ))}
      {problem !== undefined && <Notice tone="bad">{problem}</Notice>}
    </div>
  );
}
