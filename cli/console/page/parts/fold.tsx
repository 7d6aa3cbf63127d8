import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

export interface FoldProps {
  summary: ComponentChildren;
  class?: string;
  startsOpen?: boolean;
  /** Called only while it is open, so that what is closed costs no request and no layout. */
  children(): ComponentChildren;
}

export function Fold({ summary, startsOpen = false, children, ...rest }: FoldProps): VNode {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details {...rest} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children()}
    </details>
  );
}
