import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useQuery } from "../api.ts";
import { count } from "../format.ts";
import { Fold } from "../parts/fold.tsx";
import { Loaded } from "../parts/states.tsx";

interface Call {
  session: string;
  callId: string;
}

const KINDS = { result: "Result", chunk: "Chunk", closing: "Closing instruction" };

/** All that a call produced, however little of it a prompt shows. */
export function Output(call: Call): VNode {
  return (
    <Fold class="output" summary="Open the whole output">
      {() => <Page {...call} from={0} />}
    </Fold>
  );
}

function Page({ from, ...call }: Call & { from: number }): VNode {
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
          {pieces.map(({ offset, kind, summary, text, continues }) => (
            <Fold
              key={`${kind}/${offset}`}
              class="piece"
              startsOpen={values === 1}
              summary={[<bdi>{summary ?? KINDS[kind]}</bdi>, continues && <span class="muted"> (goes on)</span>]}
            >
              {() => <pre>{text}</pre>}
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
