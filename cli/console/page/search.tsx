import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Found } from "../../../shared/inspect/search.ts";
import { call, type Output } from "./api.ts";
import { count, shortDay, whole } from "./format.ts";
import { Empty, Failure, Notice } from "./parts/states.tsx";
import { linkTo, type Place } from "./place.ts";
import { SessionTable } from "./session-table.tsx";

const FIELDS = ["text", "channel", "person", "status", "since", "until"] as const;
const STATUSES = ["idle", "working", "waiting", "paused", "damaged"];
const FOUND_AT_A_TIME = 50;

type Filters = Partial<Record<(typeof FIELDS)[number], string>>;
type Reading = Partial<Output<"search">> & {
  found: Found[];
  partlyRead: string[];
  isReading: boolean;
  problem?: string;
};

export function filtersIn(params: Place["params"]): Filters {
  return Object.fromEntries(FIELDS.flatMap((field) => (params[field]?.trim() ? [[field, params[field].trim()]] : [])));
}

/** `onAgain` is for a search that is the one in the address already. */
export function SearchForm(props: { filters: Filters; channels: string[]; onAgain(): void }): VNode {
  const { filters, channels, onAgain } = props;
  const [given, setGiven] = useState(filters);
  useEffect(() => setGiven(filters), [JSON.stringify(filters)]);
  const field = (name: keyof Filters) => ({
    value: given[name] ?? "",
    onInput: (event: { currentTarget: { value: string } }) => setGiven({ ...given, [name]: event.currentTarget.value }),
  });
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const link = linkTo("sessions", filtersIn(given));
    if (link === location.hash) onAgain();
    else location.hash = link;
  }
  const choice = (label: string, name: keyof Filters, options: string[]): VNode => (
    <label>
      {label}
      <select {...field(name)}>
        <option value="">Any</option>
        {[...new Set([...options, filters[name] ?? []].flat())].map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    </label>
  );
  return (
    <search class="card search">
      <form onSubmit={submit}>
        <input type="search" aria-label="Search what was said" placeholder="Search what was said" {...field("text")} />
        <button type="submit" class="button">
          Search
        </button>
        <details open={Object.keys(filters).some((name) => name !== "text")}>
          <summary>Filters</summary>
          <div>
            {choice("Channel", "channel", channels)}
            <label>
              Person
              <input placeholder="A name or an id" {...field("person")} />
            </label>
            {choice("Status", "status", STATUSES)}
            <label>
              From (UTC)
              <input type="date" {...field("since")} />
            </label>
            <label>
              To (UTC)
              <input type="date" {...field("until")} />
            </label>
          </div>
        </details>
      </form>
    </search>
  );
}

/** It reads until it has a page of results, is stopped or, on a stage, has read its share. Then it waits to be told. */
export function Results({ filters }: { filters: Filters }): VNode {
  const [reading, setReading] = useState<Reading>({ found: [], partlyRead: [], isReading: true });
  const isWanted = useRef(true);

  async function readOn(from: Reading): Promise<void> {
    let now: Reading = { ...from, isReading: true, problem: undefined };
    isWanted.current = true;
    while (now.isReading) {
      setReading(now);
      const wanted = FOUND_AT_A_TIME - (now.found.length - from.found.length);
      try {
        const slice = await call("search", { ...filters, id: now.id, wanted });
        const hasShare = slice.read - (from.read ?? 0) >= (slice.sessionsMax ?? Number.POSITIVE_INFINITY);
        now = {
          ...slice,
          found: [...now.found, ...slice.found].sort((a, b) => b.lastAtMs - a.lastAtMs),
          partlyRead: [...now.partlyRead, ...slice.partlyRead],
          isReading: isWanted.current && slice.unread > 0 && slice.found.length < wanted && !hasShare,
        };
      } catch (error) {
        now = { ...now, isReading: false, problem: (error as Error).message };
      }
    }
    setReading(now);
  }
  const [start, stop] = [
    () => void readOn({ found: [], partlyRead: [], isReading: true }),
    (): void => {
      isWanted.current = false;
    },
  ];
  useEffect(() => {
    start();
    return stop;
  }, []);

  const { found, partlyRead, isReading, problem, read = 0, unread = 0, isMore, day } = reading;
  const rest = `${isMore ? "over " : ""}${count(unread, "session")}, last active on ${day && shortDay(day)} or before`;
  return (
    <>
      {problem !== undefined ? (
        <Failure problem={problem} onRetry={start} />
      ) : (
        <div class="reading">
          <span role="status">
            {isReading && read === 0
              ? "Searching."
              : `Found ${whole(found.length)} in ${unread > 0 ? "" : "all "}${count(read, "session")}.`}
            {unread > 0 && ` Not read${isReading ? " yet" : ""}: ${rest}.`}
          </span>
          {(isReading || unread > 0) && (
            <>
              <progress aria-label="Sessions read" max={read + unread || 1} value={read} />
              <button type="button" class="button" onClick={isReading ? stop : () => readOn(reading)}>
                {isReading ? "Stop" : "Read on"}
              </button>
            </>
          )}
        </div>
      )}
      {partlyRead.length > 0 && (
        <Notice tone="warn">Too long or too damaged to be read whole: {partlyRead.join(", ")}</Notice>
      )}
      {found.length > 0 && <SessionTable sessions={found} />}
      {found.length === 0 && !isReading && problem === undefined && (
        <Empty title={unread > 0 ? "Nothing found so far" : "Nothing found"}>
          One message must have all the words. Try fewer words, or fewer filters.
        </Empty>
      )}
    </>
  );
}
