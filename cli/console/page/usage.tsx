import type { VNode } from "preact";
import type { LimitUse } from "../../../shared/inspect/limits.ts";
import { personName } from "../../../shared/inspect/names.ts";
import type { Split } from "../../../shared/inspect/shares.ts";
import { type Output, useQuery } from "./api.ts";
import { Chart, hueOf, money } from "./chart.tsx";
import { compact, count, moment, percent, whole } from "./format.ts";
import { Choice } from "./parts/choice.tsx";
import { Heading } from "./parts/heading.tsx";
import { SessionName } from "./parts/labels.tsx";
import { Empty, Loaded, Notice } from "./parts/states.tsx";
import { linkTo, type Place } from "./place.ts";
import { Ranking } from "./ranking.tsx";

const SPANS = [1, 7, 14, 30];
const SPLITS = ["person", "model", "tool", "cause"] as const;
const TITLES = { person: "Person", model: "Model", tool: "Tool", cause: "Cause" };

export function Usage({ params, isOnStage }: { params: Place["params"]; isOnStage: boolean }): VNode {
  const days = SPANS.find((span) => `${span}` === params.days) ?? 14;
  const by = SPLITS.find((split) => split === params.by) ?? "cause";
  // Each reading goes through the period's logs.
  const query = useQuery("cost", { days }, { everyMs: () => (isOnStage ? 300_000 : 5000) });
  const option = (text: string, to: { days: number; by: Split }) => ({
    text,
    href: linkTo("usage", to),
    isCurrent: to.days === days && to.by === by,
  });
  return (
    <div class="page">
      <div class="page-head">
        <Heading title="Usage" />
        <Choice label="Group" options={SPLITS.map((split) => option(`By ${split}`, { days, by: split }))} />
        <Choice
          label="Period"
          options={SPANS.map((span) => option(span > 1 ? `${span} days` : "Today", { days: span, by }))}
        />
      </div>
      <Loaded query={query}>{(cost) => <Report cost={cost} by={by} />}</Loaded>
      {query.data && (
        <div class="pager">
          <small>As of {moment(query.data.atMs)}</small>
          <button type="button" class="button" onClick={query.refresh}>
            Refresh
          </button>
        </div>
      )}
    </div>
  );
}

function Report({ cost, by }: { cost: Output<"cost">; by: Split }): VNode {
  const { days, sessions, unattributed, damaged, limits, savedDollars } = cost;
  const total = (amountOf: (share: (typeof cost.by.model)[number]) => number | undefined): number =>
    cost.by.model.reduce((sum, share) => sum + (amountOf(share) ?? 0), 0);
  const [isPriced, today] = [cost.by.model.some((share) => share.dollars !== undefined), days.at(-1) ?? ""];
  const [input, output] = [total((share) => share.inputTokens), total((share) => share.outputTokens)];
  const [unpriced, beyond] = [
    total((share) => share.unpricedTokens),
    unattributed.reduce((sum, { tokens }) => sum + tokens, 0),
  ];
  const spent = (dollars: number, tokens: number): string[] =>
    isPriced ? [money(dollars), `${compact(tokens)} tokens`] : [compact(tokens), "tokens"];
  const figures = {
    Today: spent(
      total((share) => share.days[today]?.dollars),
      total((share) => share.days[today]?.tokens),
    ),
    ...(days.length > 1 && {
      [`${days.length} days`]: spent(
        total((share) => share.dollars),
        input + output,
      ),
    }),
    "Input from cache": [
      `${Math.round((100 * total((share) => share.cachedTokens)) / Math.max(1, input))}%`,
      savedDollars
        ? `${savedDollars > 0 ? "saved" : "added"} ${money(Math.abs(savedDollars))}`
        : `of ${compact(input)} tokens`,
    ],
    Output: [compact(output), "tokens"],
  };
  return (
    <>
      {damaged.length > 0 && <Notice tone="warn">These sessions could not be read: {damaged.join(", ")}</Notice>}
      {cost.by.model.length === 0 ? (
        <Empty title={`No model requests ${days.length > 1 ? `in ${days.length} days` : "today"}`}>
          Each request's tokens are counted here.
        </Empty>
      ) : (
        <>
          <dl class="figures">
            {Object.entries(figures).map(([name, [value, note]]) => (
              <div key={name} class="card">
                <dt>{name}</dt>
                <dd>
                  {value}
                  <small>{note}</small>
                </dd>
              </div>
            ))}
          </dl>
          <Chart days={days} shares={cost.by[by]} isPriced={isPriced} />
          <div class="pair">
            {[by, ...SPLITS.filter((split) => split !== by)].map((split) => (
              <Ranking key={split} title={TITLES[split]} lines={cost.by[split]}>
                {(name, rank) => (
                  <bdi class={split === by ? "swatch" : undefined} data-hue={hueOf(rank)}>
                    {split === "person" ? <a href={linkTo("sessions", { person: name })}>{personName(name)}</a> : name}
                  </bdi>
                )}
              </Ranking>
            ))}
            <Ranking title={isPriced ? "Dearest sessions" : "Largest sessions"} lines={sessions}>
              {(name) => (
                <a href={linkTo("session", { name })}>
                  <SessionName name={name} />
                </a>
              )}
            </Ranking>
            <Limits limits={limits} />
          </div>
          <small>A tool has the requests that read its results. Costs are at the prices that the agent has now.</small>
        </>
      )}
      {unpriced > 0 && (
        <small>
          {count(unpriced, "token")} have no price. For dollars, give each model its <code>prices</code>.
        </small>
      )}
      {beyond > 0 && <small>Not shown: {count(beyond, "token")} of embeddings, deleted sessions or lost steps.</small>}
    </>
  );
}

function Limits({ limits }: { limits: LimitUse[] }): VNode {
  return (
    <section class="card limits" aria-label="Limits today">
      <h2>Limits today</h2>
      {limits.map(({ name, of, used, limit }) => (
        <div key={`${name} ${of}`} data-tone={used >= limit ? "bad" : used >= 0.8 * limit ? "warn" : "good"}>
          <span>
            <code>{name}</code> {of !== undefined && <bdi>{personName(of)}</bdi>}
          </span>
          <span class="number muted" title={`${whole(used)} of ${whole(limit)} used`}>
            {used >= limit ? "Reached" : `${compact(limit - used)} left`} of {compact(limit)}
          </span>
          <div class="limit-bar" aria-hidden="true">
            <i style={{ width: percent(Math.min(used, limit), limit) }} />
          </div>
        </div>
      ))}
    </section>
  );
}
