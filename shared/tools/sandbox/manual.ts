/** What the model is told of the sandbox. */
export const MANUAL = `The code is the body of an async JavaScript function. Return a small result. No imports, network or timers. Dates are UTC. Only files outlast it.
await tools.NAME(input): the result, parsed if JSON. Throws on failure. Promise.all runs calls together.
files.list(): [{name, type, size}]
await files.read(name): Uint8Array
await files.text(name)
await files.rows(name, {sheet?, skip?, header?, raw?}): CSV, TSV or .xlsx as objects keyed by header. All-number columns are numbers (blanks null), others strings. skip: rows above the header. header:false gives arrays, raw:true only strings.
await files.sheets(name)
files.write(name, data): text, bytes, or rows for a .csv. Up to 10 files of 20 MB.
csv.parse(text), csv.format(rows)
await chart("name.png", {type: "bar"|"line"|"pie"|"scatter", title?, xLabel?, yLabel?, stacked?, labels, series: [{name?, values}]}): writes a picture. For scatter, values are [x, y] pairs, with no labels.
console.log`;
