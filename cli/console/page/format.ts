// The page is in English, so its numbers and dates are too. Times are in the browser's zone.
const LOCALE = "en-GB";

export function whole(amount: number): string {
  return amount.toLocaleString(LOCALE);
}

export function compact(amount: number): string {
  return amount.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

export function count(amount: number, noun: string): string {
  return `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function dollars(amount: number): string {
  if (amount > 0 && amount < 0.005) return "<$0.01";
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD" });
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
  return `${(ms / 3_600_000).toFixed(1)} h`;
}

export function bytes(amount: number): string {
  return amount < 1000
    ? count(amount, "byte")
    : `${compact(amount / (amount < 1e6 ? 1e3 : 1e6))} ${amount < 1e6 ? "kB" : "MB"}`;
}

export function moment(atMs: number): string {
  return new Date(atMs).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "medium" });
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

export function fromNow(atMs: number): string {
  const aheadMs = atMs - Date.now();
  const unit = UNITS.find(([, ms]) => Math.abs(aheadMs) >= ms);
  if (unit === undefined) return aheadMs > 5000 ? "within a minute" : "just now";
  return new Intl.RelativeTimeFormat(LOCALE).format(Math.round(aheadMs / unit[1]), unit[0]);
}

/** Of a UTC day, such as 2026-03-01. */
export function shortDay(day: string): string {
  return new Date(day).toLocaleDateString(LOCALE, { day: "numeric", month: "short", timeZone: "UTC" });
}

export function percent(part: number, total: number): string {
  return `${total > 0 ? (100 * part) / total : 0}%`;
}
