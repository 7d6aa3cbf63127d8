import type { VNode } from "preact";

const HUNK = /^@@+ -\d/m;
const CHANGES: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };

/** Text as it is, and coloured by line if it holds a unified diff. Its signs say the same as its colours. */
export function MaybeDiff({ text }: { text: string }): VNode {
  if (!HUNK.test(text)) return <pre>{text}</pre>;
  let isInHunk = false;
  const lines = text.split(/(?<=\n)/).map((line) => {
    // Before a file's first hunk, "---" and "+++" are its names.
    isInHunk = line.startsWith("@@") || (isInHunk && /^[-+ \\\r\n]/.test(line));
    return <span data-line={isInHunk ? CHANGES[line.charAt(0)] : "header"}>{line}</span>;
  });
  return <pre class="diff">{lines}</pre>;
}
