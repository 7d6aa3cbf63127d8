import type { VNode } from "preact";
import { Notice } from "./states.tsx";

export function ReloadFailure({ problem }: { problem: string | undefined }): VNode | null {
  if (!problem) return null;
  return (
    <Notice tone="bad">
      <div class="reload">
        <strong>The reload failed, so the last version that loaded is still served.</strong>
        <pre>{problem}</pre>
      </div>
    </Notice>
  );
}
