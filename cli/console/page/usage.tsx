import type { VNode } from "preact";
import type { Cost, CostRow, Tokens } from "../../../shared/inspect/cost.ts";
import { useQuery } from "./api.ts";
import { compact, count, dollars, percent, shortDay, whole } from "./format.ts";
import { Choice } from "./parts/choice.tsx";
import { Heading } from "./parts/heading.tsx";
import { personName, SessionName } from "./parts/labels.tsx";
import { Empty, Loaded, Notice } from "./parts/states.tsx";
import { linkTo, type Place } from "./place.ts";

type By = "person" | "cause";
interface Series {
  name: string;
  rows: CostRow[];
}

const SPANS = [7, 14, 30];
/** As many as there are colours that can be told apart. */
const SERIES_MAX = 7;

export function Usage({ params }: { params: Place["params"] }): VNode {
  const days = SPANS.find((span) => `${span}` === params.days) ?? 14;
  const by: By = params.by === "person" ? "person" : "cause";
  const query = useQuery("cost", { days });
  const option = (text: string, to: { days: number; by: By }) => ({
    text,
    href: linkTo("usage", to),
    isCurrent: to.days === days && to.by === by,
  });
  return (
    <div class="page">
      <div class="page-head">
        <Heading title="Usage" />
        <Choice
          label="Group"
          options={[option("By cause", { days, by: "cause" }), option("By person", { days, by: "person" })]}
        />
        <Choice label="Period" options={SPANS.map((span) => option(`${span} days`, { days: span, by }))} />
      </div>
      <Loaded query={query}>{(cost) => <Report cost={cost} by={by} />}</Loaded>
    </div>
  );
}

function Report({ cost: { days, rows, sessions, unattributed, damaged }, by }: { cost: Cost; by: By }): VNode {
  const series = seriesOf(rows, by);
  const [all, beyond] = [added(rows), unattributed.reduce((total, { tokens }) => total + tokens, 0)];
  const figures = {
    Tokens: compact(totalOf(all)),
    Output: compact(all.outputTokens),
    "Input from cache": `${Math.round((100 * all.cachedTokens) / Math.max(1, all.inputTokens))}%`,
    Cost: all.dollars === undefined ? "No prices" : dollars(all.dollars),
  };
  return (
    <>
      {damaged.length > 0 && <Notice tone="warn">These sessions could not be read: {damaged.join(", ")}</Notice>}
      {rows.length === 0 ? (
        <Empty title={`No model requests in ${days.length} days`}>Each request's tokens are counted here.</Empty>
      ) : (
        <>
          <dl class="figures">
            {Object.entries(figures).map(([name, value]) => (
              <div key={name} class="card">
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
          <Chart days={days} series={series} />
          <div class="pair">
            <Ranking
              title={by === "person" ? "Person" : "Cause"}
              lines={series.map(({ name, rows: own }, index) => ({
                ...added(own),
                label: (
                  <span class="swatch" data-hue={index}>
                    {name}
                  </span>
                ),
              }))}
            />
            <Ranking
              title="Largest sessions"
              lines={sessions.map(({ name, ...tokens }) => ({
                ...tokens,
                label: (
                  <a href={linkTo("session", { name })}>
                    <SessionName name={name} />
                  </a>
                ),
              }))}
            />
          </div>
        </>
      )}
      {beyond > 0 && <small>Not shown: {count(beyond, "token")} of embeddings, deleted sessions or lost steps.</small>}
    </>
  );
}

function Chart({ days, series }: { days: string[]; series: Series[] }): VNode {
  const columns = days.map((day) => {
    const parts = series.map(({ name, rows }) => ({
      name,
      tokens: totalOf(added(rows.filter((row) => row.day === day))),
    }));
    return { day, parts, tokens: parts.reduce((total, { tokens }) => total + tokens, 0) };
  });
  const top = roundedUp(Math.max(...columns.map(({ tokens }) => tokens)));
  const labelEvery = Math.ceil(days.length / 5);
  return (
    <figure class="card chart">
      <figcaption>Tokens by day, in UTC</figcaption>
      <div class="chart-scale" aria-hidden="true">
        {[top, top / 2, 0].map((mark) => (
          <span key={mark}>{compact(mark)}</span>
        ))}
      </div>
      <div class="chart-columns">
        {columns.map(({ day, parts, tokens }, index) => {
          const shares = parts.flatMap((part) => (part.tokens > 0 ? `${part.name} ${whole(part.tokens)}` : []));
          const told = [`${shortDay(day)}: ${count(tokens, "token")}`, ...shares].join("\n");
          return (
            <div key={day} role="img" aria-label={told} title={told}>
              {parts.map((part, hue) => (
                <i key={part.name} data-hue={hue} style={{ height: percent(part.tokens, top) }} />
              ))}
              {(days.length - 1 - index) % labelEvery === 0 && <span>{shortDay(day)}</span>}
            </div>
          );
        })}
      </div>
    </figure>
  );
}

function Ranking({ title, lines }: { title: string; lines: (Tokens & { label: VNode })[] }): VNode {
  const isPriced = lines.some((line) => line.dollars !== undefined);
  return (
    <table class="card">
      <thead>
        <tr>
          <th>{title}</th>
          <th class="number">Tokens</th>
          {isPriced && <th class="number">Cost</th>}
        </tr>
      </thead>
      <tbody>
        {lines.map((line) => (
          <tr>
            <th scope="row">{line.label}</th>
            <td class="number">{whole(totalOf(line))}</td>
            {isPriced && <td class="number">{line.dollars === undefined ? "–" : dollars(line.dollars)}</td>}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** The largest first, and the smallest as one. */
function seriesOf(rows: CostRow[], by: By): Series[] {
  const all = [...new Set(rows.map((row) => row[by]))]
    .map((name) => ({ name: personName(name), rows: rows.filter((row) => row[by] === name) }))
    .sort((a, b) => totalOf(added(b.rows)) - totalOf(added(a.rows)));
  if (all.length <= SERIES_MAX) return all;
  const rest = all.splice(SERIES_MAX - 1);
  return [...all, { name: count(rest.length, "other"), rows: rest.flatMap((series) => series.rows) }];
}

/** It has dollars only if every row has. */
function added(rows: Tokens[]): Tokens {
  const sum = (field: keyof Tokens): number => rows.reduce((total, row) => total + (row[field] ?? 0), 0);
  return {
    inputTokens: sum("inputTokens"),
    cachedTokens: sum("cachedTokens"),
    outputTokens: sum("outputTokens"),
    dollars: rows.every((row) => row.dollars !== undefined) ? sum("dollars") : undefined,
  };
}

function totalOf({ inputTokens, outputTokens }: Tokens): number {
  return inputTokens + outputTokens;
}

/** To a number whose half is round too. */
function roundedUp(amount: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(10, amount)));
  return unit * ([1, 1.5, 2, 3, 4, 6, 8].find((factor) => factor * unit >= amount) ?? 10);
}
