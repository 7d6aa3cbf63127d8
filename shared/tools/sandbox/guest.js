// This runs inside QuickJS, where it gives the code its globals. It is loaded as text, so it can import nothing.
// The code can reach all that is here, so every limit is kept by the host.

/** @typedef {string | ArrayBuffer} Reply */
/** @typedef {{ resolve(value: any): void, reject(error: Error): void, error: Error }} Waiter */

const { parse, stringify } = JSON;
const DEPTH_MAX = 200;
const BATCH_ROWS = 5000;

/** @type {(request: string, buffer?: ArrayBufferLike) => Reply} */
let host;
/** @type {Map<number, Waiter>} */
const waiters = new Map();
/** @type {Map<Promise<unknown>, Error>} */
const failures = new Map();
const awaited = new WeakSet();

/** QuickJS does not tell of a rejection that nothing handles. @extends {Promise<any>} */
class Watched extends Promise {
  /** @type {Promise<any>["then"]} */
  // biome-ignore lint/suspicious/noThenProperty: it is a promise.
  then(onValue, onError) {
    awaited.add(this);
    return super.then(onValue, onError);
  }
}

/** @param {Reply} reply @param {Error} [error] Made where the code asked, so that it has that line. */
function opened(reply, error) {
  if (typeof reply !== "string") return new Uint8Array(reply);
  const result = parse(reply);
  if ("error" in result) throw Object.assign(error ?? new Error(), { message: result.error });
  return result.value;
}

/** @param {string} operation @param {unknown[]} input */
const ask = (operation, ...input) => opened(host(jsonOf([operation, ...input])));

/** @param {string} operation @param {any} data @param {unknown[]} input */
function askWithBytes(operation, data, ...input) {
  const buffer = ArrayBuffer.isView(data)
    ? data.buffer.slice(data.byteOffset, data.byteOffset + data.byteLength)
    : data;
  return opened(host(stringify([operation, ...input]), buffer));
}

/** For an operation that answers with a number, under which the host later settles it. */
function later(/** @type {() => number} */ begin, revive = (/** @type {any} */ value) => value) {
  const error = new Error();
  const promise = new Watched((resolve, reject) => {
    const waiter = {
      error,
      resolve: (/** @type {unknown} */ value) => resolve(revive(value)),
      reject(/** @type {Error} */ reason) {
        failures.set(promise, reason);
        reject(reason);
      },
    };
    try {
      waiters.set(begin(), waiter);
    } catch (reason) {
      Promise.resolve(/** @type {Error} */ (reason)).then(waiter.reject);
    }
  });
  return promise;
}

/** JSON would give `{}` or `null` for these, with no word of it. @param {unknown} value */
function plain(value) {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (typeof value !== "object") return value;
  if (value instanceof Promise) throw new TypeError("A promise was used as a value. Put await before it.");
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Error || value instanceof RegExp) return String(value);
  return value instanceof Set || ArrayBuffer.isView(value) ? Array.from(/** @type {any} */ (value)) : value;
}

/** QuickJS takes the square of the depth to write JSON, so that is bounded. @param {unknown} root */
function jsonOf(root) {
  /** @type {unknown[]} */
  const path = [];
  return stringify(root, function (_key, given) {
    const value = typeof given === "string" ? given : plain(given);
    if (typeof value !== "object") return value;
    while (path.length > 0 && path.at(-1) !== this) path.pop();
    if (path.push(value) > DEPTH_MAX) throw new RangeError(`It is nested too deeply, over ${DEPTH_MAX} levels.`);
    return value;
  });
}

/** @param {unknown} value */
const textOf = (value) => (typeof value === "string" ? value : jsonOf(value));

/** @param {unknown} value */
function shown(value) {
  try {
    return textOf(value) ?? String(value);
  } catch (error) {
    return `[${error}]`;
  }
}

/** In place, since a large table would not fit twice. @param {{ columns?: string[], rows: any[] }} table */
function recordsOf({ columns, rows }) {
  if (columns === undefined) return rows;
  const blank = Object.fromEntries(columns.map((column) => [column, null]));
  for (let at = 0; at < rows.length; at++) {
    const record = { ...blank };
    const cells = rows[at];
    for (let index = 0; index < cells.length; index++) record[/** @type {string} */ (columns[index])] = cells[index];
    rows[at] = record;
  }
  return rows;
}

/** Sends rows ahead in batches, since the JSON of a large table would not fit beside it. @param {unknown} rows */
function staged(rows) {
  if (!Array.isArray(rows)) return rows;
  for (let at = 0; at <= rows.length; at += BATCH_ROWS) ask("stage", at, rows.slice(at, at + BATCH_ROWS));
  return [];
}

/** @typedef {Record<string, (...input: any[]) => unknown>} Api */

/** @type {Api} */
const files = {
  list: () => ask("list"),
  read: (name) => later(() => ask("read", name)),
  text: (name) => later(() => ask("text", name)),
  rows: (name, options = {}) => later(() => ask("rows", name, options), recordsOf),
  sheets: (name) => later(() => ask("sheets", name)),
  write: (name, data, options = {}) =>
    ArrayBuffer.isView(data) || data instanceof ArrayBuffer
      ? askWithBytes("writeBytes", data, name)
      : ask("write", name, staged(data), options),
};

/** @type {Api} */
const csv = {
  parse: (text, options = {}) => recordsOf(ask("parseCsv", text, options)),
  format: (rows, options = {}) => ask("formatCsv", staged(rows), options),
};

/** @param {string[]} names */
function toolsOf(names) {
  const tool = (/** @type {string} */ name) => (/** @type {unknown} */ input) =>
    later(() => ask("call", name, jsonOf(input ?? {})));
  return new Proxy(Object.fromEntries(names.map((name) => [name, tool(name)])), {
    get(known, name) {
      // `await` and JSON look for these two on any object.
      if (typeof name === "symbol" || name in known || name === "then" || name === "toJSON")
        return Reflect.get(known, name);
      throw new Error(`There is no tool "${name}". The tools are: ${names.join(", ") || "none"}.`);
    },
  });
}

/** The generator sfc32. @param {[number, number, number, number]} seed */
function randomOf([a, b, c, counter]) {
  return () => {
    const next = (a + b + counter++) | 0;
    [a, b, c] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + next) | 0];
    return (next >>> 0) / 2 ** 32;
  };
}

/** QuickJS has no `Intl`, and its own methods would ignore a locale and options. */
function installLocales() {
  /** @param {string} method */
  const borrowed = (method) =>
    /** @this {unknown} @param {unknown[]} input */
    function (...input) {
      return ask("localise", method, Number(this), ...input);
    };
  /** @param {string} method */
  const formatter = (method) =>
    /** @param {unknown[]} input */
    function Format(...input) {
      return { format: (value = Date.now()) => borrowed(method).apply(value, input) };
    };
  Number.prototype.toLocaleString = borrowed("number");
  for (const method of /** @type {const} */ (["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]))
    Date.prototype[method] = borrowed(method);
  String.prototype.localeCompare = function (/** @type {unknown} */ other, /** @type {unknown[]} */ ...input) {
    return ask("compare", String(this), String(other), ...input);
  };
  return { NumberFormat: formatter("number"), DateTimeFormat: formatter("date") };
}

/** @param {typeof host} bridge */
export function install(bridge) {
  host = bridge;
  const { tools, seed } = ask("setup");
  const log = (/** @type {unknown[]} */ ...values) => ask("log", values.map(shown).join(" "));
  Math.random = randomOf(seed);
  Object.assign(globalThis, {
    tools: toolsOf(tools),
    files,
    csv,
    chart: (/** @type {unknown[]} */ ...input) => later(() => ask("chart", ...input)),
    console: { log, info: log, warn: log, error: log, debug: log, table: log },
    Intl: installLocales(),
    atob: (/** @type {unknown} */ text) => ask("atob", String(text)),
    btoa: (/** @type {unknown} */ text) => ask("btoa", String(text)),
    TextEncoder: class {
      encode = (text = "") => ask("encode", String(text));
    },
    TextDecoder: class {
      constructor(encoding = "utf-8", options = {}) {
        this.decode = (data = new Uint8Array()) => askWithBytes("decode", data, encoding, options);
      }
    },
  });
}

/** @param {() => Promise<unknown>} code */
export function start(code) {
  (async () => {
    const value = await code();
    try {
      ask("return", textOf(value) ?? "");
    } catch (error) {
      throw new Error(`The returned value cannot be given as JSON. ${error}`);
    }
  })().catch(fail);
}

/** @param {unknown} error */
export function fail(error) {
  if (error instanceof Error) ask("fail", String(error), String(error.stack));
  else ask("fail", `The code threw ${shown(error)}`, "");
}

/** @param {number} id @param {Reply} reply */
export function settle(id, reply) {
  const waiter = waiters.get(id);
  waiters.delete(id);
  try {
    waiter?.resolve(opened(reply, waiter.error));
  } catch (error) {
    waiter?.reject(/** @type {Error} */ (error));
  }
}

export function finish() {
  for (const [promise, error] of failures)
    if (!awaited.has(promise)) ask("log", `[Something that was not awaited failed. ${error}]`);
}
