import { type ComponentChildren, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type Block, type Container, parse, type Run } from "../../../../shared/channels/markdown/parse.ts";

/** By the parser that the chat platforms use. It knows no HTML, makes an image a link, and links only to http and mail. */
export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => <div class="markdown">{nested(parse(text), 0)}</div>, [text]);
}

/** The parser's blocks are flat, and each names the quotes and items that it is in. */
function nested(blocks: Block[], depth: number): ComponentChildren {
  const kindOf = (container?: Container): unknown =>
    container?.kind === "item" ? (container.number === undefined ? "bullets" : "numbers") : container;
  return stretches(blocks, ({ within }) => kindOf(within[depth])).map((group) => {
    const container = group[0]?.within[depth];
    if (container === undefined) return group.map(content);
    if (container.kind === "quote") return <blockquote>{nested(group, depth + 1)}</blockquote>;
    const items = stretches(group, ({ within }) => within[depth]).map((item) => <li>{nested(item, depth + 1)}</li>);
    return container.number === undefined ? <ul>{items}</ul> : <ol start={container.number}>{items}</ol>;
  });
}

function stretches(blocks: Block[], keyOf: (block: Block) => unknown): Block[][] {
  const groups: Block[][] = [];
  for (const block of blocks) {
    const last = groups.at(-1);
    if (last?.[0] !== undefined && keyOf(last[0]) === keyOf(block)) last.push(block);
    else groups.push([block]);
  }
  return groups;
}

function content(block: Block): VNode {
  switch (block.kind) {
    case "text":
      return <p dir="auto">{block.runs.map(styled)}</p>;
    case "heading":
      // Below the page's own headings, whatever level the model chose.
      return h(`h${Math.min(6, block.level + 2)}`, { dir: "auto" }, block.runs.map(styled));
    case "code":
      return <pre>{block.text}</pre>;
    case "rule":
      return <hr />;
    case "table": {
      const row = (tag: "th" | "td", cells: Run[][]): VNode => (
        <tr>{cells.map((runs, column) => h(tag, { "data-align": block.align[column] }, runs.map(styled)))}</tr>
      );
      return (
        <table>
          <thead>{row("th", block.header)}</thead>
          <tbody>{block.rows.map((cells) => row("td", cells))}</tbody>
        </table>
      );
    }
  }
}

function styled({ text, code, bold, italic, strike, href }: Run): ComponentChildren {
  let node: ComponentChildren = code ? <code>{text}</code> : text;
  if (bold) node = <strong>{node}</strong>;
  if (italic) node = <em>{node}</em>;
  if (strike) node = <s>{node}</s>;
  if (href === undefined) return node;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {node}
    </a>
  );
}
