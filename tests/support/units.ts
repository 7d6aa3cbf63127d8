// DynamoDB's rules for what it bills. Emulators report other figures.

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** The sizes of the item before and after. The larger counts, and a write of nothing is still one unit. */
export const writeUnitsOf = (...sizes) => Math.ceil(Math.max(1, ...sizes) / 1024);

/** The sizes of the items of one consistent read. An eventually consistent one costs half. */
export const readUnitsOf = (...sizes) => Math.ceil(sum(sizes) / 4096) || 1;

/** An item as it is on the wire. The names of its attributes count too. */
export const itemBytes = (item = {}) =>
  sum(Object.entries(item).map(([name, value]) => Buffer.byteLength(name) + valueBytes(value)));

function valueBytes(value) {
  const [[type, content]] = Object.entries(value);
  if (type === "S") return Buffer.byteLength(content);
  if (type === "B") return Buffer.byteLength(content, "base64");
  if (type === "N") return 1 + Math.ceil(content.replace(/\D/g, "").replace(/^0+|0+$/g, "").length / 2);
  if (type === "L") return 3 + content.length + sum(content.map(valueBytes));
  if (type === "M") return 3 + Object.keys(content).length + itemBytes(content);
  if (type === "BOOL" || type === "NULL") return 1;
  throw new Error(`Teach itemBytes the type ${type}.`);
}
