import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useQuery } from "../api.ts";
import { count } from "../format.ts";
import { MaybeDiff } from "../parts/diff.tsx";
import { Fold } from "../parts/fold.tsx";
import { Loaded } from "../parts/states.tsx";

interface Call {
  session: string;
  callId: string;
}

const TYPING_MS = 250;
const KINDS = { result: "Result", chunk: "Chunk", closing: "Closing instruction" };

/** All that a call produced, however little of it a prompt shows. */
export function Output(call: Call): VNode {
  return (
    <Fold class="output" summary="Open the whole output">
      {() => <Filtered {...call} />}
    </Fold>
  );
}

function Filtered(call: Call): VNode {
  const [[typed, setTyped], [filter, setFilter]] = [useState(""), useState("")];
  useEffect(() => {
    const timer = setTimeout(() => setFilter(typed.trim()), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <>
      <input
        type="search"
        aria-label="Filter the output"
        placeholder="Filter by name or text"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <Page key={filter} {...call} filter={filter} from={0} />
    </>
  );
}

function Page({ from, ...call }: Call & { filter: string; from: number }): VNode {
  const query = useQuery("output", { ...call, from });
  const [wantsMore, setWantsMore] = useState(false);
  return (
    <Loaded query={query}>
      {({ pieces, next, values, chars, problem }) => (
        <>
          {from === 0 && (
            <small>
              {count(values, "value")}, {count(chars, "character")}. {problem}
            </small>
          )}
          {pieces.length === 0 && call.filter !== "" && (
            <small role="status">{next === undefined ? "Nothing matches." : "Nothing matches so far."}</small>
          )}
          {pieces.map(({ offset, kind, summary, text, continues }) => (
            <Fold
              key={`${kind}/${offset}`}
              class="piece"
              startsOpen={from === 0 && pieces.length === 1}
              summary={[<bdi>{summary ?? KINDS[kind]}</bdi>, continues && <span class="muted"> (goes on)</span>]}
            >
              {() => <MaybeDiff text={text} />}
            </Fold>
          ))}
          {next !== undefined &&
            (wantsMore ? (
              <Page {...call} from={next} />
            ) : (
              <button type="button" class="button" onClick={() => setWantsMore(true)}>
                Show more
              </button>
            ))}
        </>
      )}
    </Loaded>
  );
}
