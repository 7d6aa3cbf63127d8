import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Tokens } from "../../../shared/inspect/cost.ts";
import { money } from "./chart.tsx";
import { whole } from "./format.ts";

interface Props {
  title: string;
  /** In their order. */
  lines: (Tokens & { name: string; unpricedTokens?: number })[];
  children(name: string, rank: number): VNode;
}

const LINES_FIRST = 10;
const LINES_MORE = 100;

/** A long one can be searched by name, and unrolled to its end. */
export function Ranking({ title, lines, children: label }: Props): VNode {
  const [shown, setShown] = useState(LINES_FIRST);
  const [part, setPart] = useState("");
  const isPriced = lines.some((line) => line.dollars !== undefined);
  const found = [...lines.entries()].filter(([, { name }]) => name.toLowerCase().includes(part.trim().toLowerCase()));
  return (
    <table class="card ranking" aria-label={title}>
      <thead>
        <tr>
          <th>{title}</th>
          <th class="number">Tokens</th>
          <th class="number">Cached</th>
          {isPriced && <th class="number">Cost</th>}
        </tr>
      </thead>
      <tbody>
        {found
          .slice(0, shown)
          .map(([rank, { name, inputTokens, cachedTokens, outputTokens, dollars, unpricedTokens }]) => (
            <tr key={name}>
              <th scope="row">{label(name, rank)}</th>
              <td class="number">{whole(inputTokens + outputTokens)}</td>
              <td class="number muted">{Math.round((100 * cachedTokens) / Math.max(1, inputTokens))}%</td>
              {isPriced && (
                <td class="number">
                  {dollars === undefined ? "–" : `${unpricedTokens ? "over " : ""}${money(dollars)}`}
                </td>
              )}
            </tr>
          ))}
      </tbody>
      {lines.length > LINES_FIRST && (
        <tfoot>
          <tr>
            <td colSpan={isPriced ? 4 : 3}>
              <div>
                <input
                  type="search"
                  aria-label={`Find a ${title.toLowerCase()}`}
                  placeholder={`Find among ${whole(lines.length)}`}
                  value={part}
                  onInput={(event) => setPart(event.currentTarget.value)}
                />
                {found.length > shown && (
                  <button type="button" class="button" onClick={() => setShown(shown + LINES_MORE)}>
                    Show {Math.min(LINES_MORE, found.length - shown)} more
                  </button>
                )}
                {found.length === 0 && <small>None has that name.</small>}
              </div>
            </td>
          </tr>
        </tfoot>
      )}
    </table>
  );
}
