import { schemasAt } from "../../../agent/guard.ts";
import type { JsonSchema } from "../../../agent/schema.ts";
import { type Leaf, leavesAt, segmentsOf } from "../../../base/field-paths.ts";
import { BUILT_IN_GUARD } from "../../../base/hidden.ts";
import { parseOrUndefined } from "../../../base/json.ts";
import { isRecord } from "../../../base/options.ts";
import { abridge } from "../../../base/text/cut.ts";
import { render } from "../../../base/text/render.ts";
import { folded } from "../../../base/text/whole-value.ts";
import type { Trace } from "../../../engine/provenance/source.ts";
import { digestOf } from "../../../engine/seen.ts";
import type { CheckedCall } from "../../calls/check-call.ts";
import { isShort } from "./match.ts";
import { isPaging } from "./naming.ts";
import type { Tracer } from "./tracer.ts";

export { Tracer } from "./tracer.ts";

/** A call with more asks, and its result vouches for nothing. */
export const VALUES_MAX = 200;
const SHOWN_TOKENS_MAX = 40;

export interface Tracing {
  tracer: Tracer;
  /** The digests of the values that a person has approved. */
  approved: readonly string[];
  /** Whether a link stands whole in anything that the session has read. */
  isKnownLink(address: string): Promise<boolean>;
}

/** Where each guarded value came from. They are those that the tool would get, after its schema and any hook. */
export async function traceGuarded({ tracer, approved, isKnownLink }: Tracing, call: CheckedCall): Promise<Trace[]> {
  const { tool, input, written } = call;
  const { fields } = vocabularyOf(tool.parameters.json);
  const given = parseOrUndefined(render(input));
  const traces: Trace[] = [];
  for (const path of tool.guard ?? []) {
    const at = (json: unknown): Leaf[] => leavesAt(json, segmentsOf(path), (key) => fields.has(key));
    const [leaves, raw] = [at(given), at(written)];
    if (traces.length + Math.max(leaves.length, raw.length) > VALUES_MAX) {
      const source = `takes the call past the ${VALUES_MAX} values that can be traced`;
      return [...traces, { path, shown: "…", source, digest: "" }];
    }
    const defaults = defaultsAt(tool.parameters.json, segmentsOf(path));
    // A schema may tidy what the model wrote. If it does more, it may have drawn on any other argument.
    const isSame = JSON.stringify(leaves) === JSON.stringify(raw);
    const rawSources = isSame ? [] : await Promise.all(raw.map((leaf) => tracer.trusted(leaf, tool.name)));
    const isTraced = leaves.length > 0 && rawSources.length > 0 && rawSources.every(Boolean);
    const isTidied = lettersOf(leaves) === lettersOf(raw);
    const viaRaw = isTraced && (isTidied || (await isClean(tracer, call))) ? rawSources[0] : undefined;

    for (const leaf of leaves.length > 0 ? leaves : raw) {
      // What was approved in one person's turn says nothing for another's.
      const approval = [tracer.personId, tool.name, isShort(leaf.value) ? path : "", String(leaf.value)];
      const digest = digestOf(JSON.stringify(approval));
      const isDefault = defaults.some(({ value }) => value === leaf.value);
      const source =
        viaRaw ??
        (isDefault ? "the tool's default" : await tracer.trusted(leaf, tool.name)) ??
        (approved.includes(digest) ? "an earlier approval" : undefined) ??
        (tool[BUILT_IN_GUARD] === "link" && (await isKnownLink(String(leaf.value)))
          ? "a link that it was shown whole"
          : undefined);
      const shown = abridge(String(leaf.value).toWellFormed(), SHOWN_TOKENS_MAX);
      traces.push(
        source ? { path, shown, source } : { path, shown, source: await tracer.whyNot(leaf, tool.name), digest },
      );
    }
  }
  return traces;
}

function lettersOf(leaves: readonly Leaf[]): string {
  return folded(leaves.map(({ value }) => value).join(""));
}

/** The field's own, and what the default of an object around it gives it. */
function defaultsAt(schema: JsonSchema, segments: readonly string[]): Leaf[] {
  return segments.flatMap((_, at) =>
    schemasAt(schema, segments.slice(0, at + 1).join(".")).flatMap((part) =>
      leavesAt(part.default, segments.slice(at + 1), () => true),
    ),
  );
}

/** Whether all that the model wrote can be traced. A flag, paging or one of the schema's own choices can carry no value. */
export async function isClean(tracer: Tracer, { tool, written }: CheckedCall): Promise<boolean> {
  const { fields, choices } = vocabularyOf(tool.parameters.json);
  const leaves = leavesAt(written, [], (key) => fields.has(key));
  if (leaves.length > VALUES_MAX) return false;
  for (const leaf of leaves) {
    if (typeof leaf.value === "boolean" || choices.has(leaf.value) || isPaging(leaf)) continue;
    if ((await tracer.trusted(leaf, tool.name)) === undefined) return false;
  }
  return true;
}

/** The names of all its fields, and the values that it spells out. */
function vocabularyOf(schema: JsonSchema): { fields: Set<string>; choices: Set<unknown> } {
  const [fields, choices] = [new Set<string>(), new Set<unknown>()];
  const visit = (part: unknown): void => {
    if (Array.isArray(part)) for (const each of part) visit(each);
    if (!isRecord(part)) return;
    for (const name of Object.keys(isRecord(part.properties) ? part.properties : {})) fields.add(name);
    for (const choice of [part.enum, part.const, part.default].flat()) choices.add(choice);
    visit(Object.values(part));
  };
  visit(schema);
  return { fields, choices };
}
