import type { VNode } from "preact";
import { personName } from "../../../shared/inspect/names.ts";
import type { Share } from "../../../shared/inspect/shares.ts";
import { compact, count, dollars, percent, shortDay, whole } from "./format.ts";

/** The colours that can be told apart. Whatever ranks lower shares a grey. */
const HUES = 7;

export function hueOf(rank: number): number {
  return Math.min(rank, HUES);
}

/** A request costs a fraction of a cent, and a ranking must still tell two apart. */
export function money(amount: number): string {
  if (amount === 0 || amount >= 0.01) return dollars(amount);
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
}

export function Chart({ days, shares, isPriced }: { days: string[]; shares: Share[]; isPriced: boolean }): VNode {
  const series = shares.slice(0, HUES).map((share) => ({ name: personName(share.name), of: [share] }));
  if (shares.length > HUES) series.push({ name: "the rest", of: shares.slice(HUES) });
  const unit = isPriced ? "dollars" : "tokens";
  const on = (day: string, some: Share[], field: typeof unit): number =>
    some.reduce((total, share) => total + (share.days[day]?.[field] ?? 0), 0);
  const top = roundedUp(Math.max(...days.map((day) => on(day, shares, unit))) || 1);
  const labelEvery = Math.ceil(days.length / 5);
  return (
    <figure class="card chart">
      <figcaption>{isPriced ? "Cost" : "Tokens"} by day, in UTC</figcaption>
      <div class="chart-scale" aria-hidden="true">
        {[top, top / 2, 0].map((mark) => (
          <span key={mark}>{isPriced ? markOf(mark) : compact(mark)}</span>
        ))}
      </div>
      <div class="chart-columns">
        {days.map((day, index) => {
          const parts = series.map(({ name, of }) => ({ name, amount: on(day, of, unit) }));
          const cost = isPriced ? `, ${money(on(day, shares, "dollars"))}` : "";
          const told = [
            `${shortDay(day)}: ${count(on(day, shares, "tokens"), "token")}${cost}`,
            ...parts.flatMap(({ name, amount }) => (amount > 0 ? `${name} ${(isPriced ? money : whole)(amount)}` : [])),
          ].join("\n");
          return (
            <div key={day} role="img" aria-label={told} title={told}>
              {parts.map(({ name, amount }, hue) => (
                <i key={name} data-hue={hue} style={{ height: percent(amount, top) }} />
              ))}
              {(days.length - 1 - index) % labelEvery === 0 && <span>{shortDay(day)}</span>}
            </div>
          );
        })}
      </div>
    </figure>
  );
}

/** Half of 3 cents is not 2. */
function markOf(amount: number): string {
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: 8 });
}

/** To a number whose half is round too. */
function roundedUp(amount: number): number {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return unit * ([1, 2, 3, 4, 6, 8].find((factor) => factor * unit >= amount) ?? 10);
}
