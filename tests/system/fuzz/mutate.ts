import fc from "fast-check";

/** `JSON.stringify` cannot write these, so each stands in the value as a name. */
const RAW = { "<endless>": "1e999", "<deep>": `${'{"a":['.repeat(10_000)}${"]}".repeat(10_000)}` };

const ODD = [
  ...[null, true, false, 0, -1, 0.5, 2 ** 53, 1e308, [], [null], [[]], {}, { toString: null }, ...Object.keys(RAW)],
  ...["", " ", "0", "\ud83d", "\0", "\uffff", "__proto__", "constructor", "a/b/c", "%", "/stop", "{", "x".repeat(1025)],
];

const isTree = (value) => typeof value === "object" && value !== null;

const CHANGES = {
  replace: (_old, odd) => odd,
  remove: () => undefined,
  wrap: (old) => [old],
  repeat: (old, odd) =>
    typeof old === "string" ? old + (typeof odd === "string" ? odd : old) : Array.isArray(old) ? [...old, ...old] : odd,
  borrow: (_old, _odd, other) => other,
};

/** A few changes to any JSON value. Each names its place by a number, so that it fits every value. */
export const mutations = fc.array(
  fc.record({
    at: fc.noBias(fc.nat(9999)),
    from: fc.noBias(fc.nat(9999)),
    change: fc.constantFrom("replace", ...Object.keys(CHANGES)),
    odd: fc.constantFrom(...ODD),
  }),
  { minLength: 1, maxLength: 3 },
);

function placesIn(parent) {
  return Object.keys(parent).flatMap((key) => [[parent, key], ...(isTree(parent[key]) ? placesIn(parent[key]) : [])]);
}

/** The changed value, as JSON. A change also reaches into JSON that a string holds. */
export function mutate(value, changes) {
  const root = { value: structuredClone(value) };
  for (const each of changes) {
    const places = placesIn(root);
    const [[parent, key], [otherParent, otherKey]] = [each.at, each.from].map((at) => places[at % places.length]);
    const inner =
      each.from % 4 > 0 && /^\{"/.test(typeof parent[key] === "string" ? parent[key] : "") && parsed(parent[key]);
    parent[key] = inner
      ? mutate(inner, [{ ...each, at: each.from, from: each.at }])
      : structuredClone(CHANGES[each.change](parent[key], each.odd, otherParent[otherKey]));
  }
  return (JSON.stringify(root.value) ?? "").replace(/"(<endless>|<deep>)"/g, (_all, name) => RAW[name]);
}

function parsed(json) {
  try {
    return json.length < 10_000 && JSON.parse(json);
  } catch {
    return undefined;
  }
}
