// As much of IAM as our policies use. Whatever else a statement holds is refused, so it cannot be misread as a right.
// A need is `{ action, resource, context }`, where `context` has the value of each condition key.

const LEADING_KEYS = "dynamodb:LeadingKeys";

const OPERATORS = {
  StringEquals: (wanted, given) => wanted.includes(given),
  // As on AWS, it holds for a request that lacks the key.
  "ForAllValues:StringLike": (wanted, given) => given === undefined || wanted.some((each) => isLike(each, given)),
};

/** Splits statements into grants, each of one action, one resource and at most one key prefix. */
export function grantsIn(statements) {
  return statements.flatMap(({ Sid: _sid, Effect, Action, Resource, Condition = {}, ...rest }) => {
    const unknown = [...Object.keys(rest), ...Object.keys(Condition).filter((operator) => !(operator in OPERATORS))];
    if (Effect !== "Allow" || unknown.length > 0) throw new Error(`Teach grantsIn ${unknown[0] ?? Effect}.`);
    const conditions = Object.entries(Condition).flatMap(([operator, keys]) =>
      Object.entries(keys).map(([key, values]) => ({ operator, key, values: [values].flat() })),
    );
    const prefixes = conditions.find(({ key }) => key === LEADING_KEYS)?.values ?? [undefined];
    const narrowed = (prefix) =>
      conditions.map((each) => (each.key === LEADING_KEYS ? { ...each, values: [prefix] } : each));
    return [Action].flat().flatMap((action) =>
      [Resource].flat().flatMap((resource) =>
        prefixes.map((prefix) => ({
          name: [action, resource, prefix ?? []].flat().join(" "),
          action,
          resource,
          conditions: narrowed(prefix),
        })),
      ),
    );
  });
}

export function covers(grant, { action, resource, context = {} }) {
  return (
    isLike(grant.action.toLowerCase(), action.toLowerCase()) &&
    isLike(grant.resource, resource) &&
    grant.conditions.every(({ operator, key, values }) => OPERATORS[operator](values, context[key]))
  );
}

function isLike(pattern, text) {
  const source = pattern.replace(/[^\w]/g, (sign) => ({ "*": ".*", "?": "." })[sign] ?? `\\${sign}`);
  return new RegExp(`^${source}$`, "s").test(text);
}

/** Decides what each principal may do, and remembers what it was asked. */
export class Iam {
  /** Each principal's grants. A test may change them at any time. */
  grants = {};
  /** Every need that was put to `allows`, with its `principal` and whether it `isAllowed`. */
  calls = [];

  /** It records nothing. */
  wouldAllow(principal, need) {
    return (this.grants[principal] ?? []).some((grant) => covers(grant, need));
  }

  allows(principal, need) {
    const isAllowed = this.wouldAllow(principal, need);
    this.calls.push({ principal, ...need, isAllowed });
    return isAllowed;
  }

  denied() {
    const names = this.calls
      .filter(({ isAllowed }) => !isAllowed)
      .map(({ principal, action, resource, context }) =>
        [principal, action, resource, Object.values(context ?? {})].flat().join(" "),
      );
    return [...new Set(names)];
  }

  unused() {
    return Object.entries(this.grants).flatMap(([principal, grants]) => {
      const own = this.calls.filter((call) => call.principal === principal && call.isAllowed);
      return grants
        .filter((grant) => !own.some((call) => covers(grant, call)))
        .map(({ name }) => `${principal} ${name}`);
    });
  }
}
