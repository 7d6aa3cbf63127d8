/** Code that walks a value by recursion, ours or a library's, runs out of stack at a few thousand levels. */
export const NESTING_MAX = 128;

/** Whether JSON has more levels of lists and objects than that. */
export function isTooDeep(json: string): boolean {
  return shapeOf(json).isTooDeep;
}

/** It builds nothing, so it can go before the parser. `values` counts an empty list or object twice. */
export function shapeOf(json: string): { isTooDeep: boolean; values: number } {
  let [depth, values, isInString] = [0, 1, false];
  for (let at = 0; at < json.length && depth <= NESTING_MAX; at++) {
    const char = json[at];
    if (char === '"') isInString = !isInString;
    else if (isInString) at += char === "\\" ? 1 : 0;
    else if (char === ",") values += 1;
    else if (char === "]" || char === "}") depth -= 1;
    else if (char === "[" || char === "{") {
      depth += 1;
      values += 1;
    }
  }
  return { isTooDeep: depth > NESTING_MAX, values };
}
