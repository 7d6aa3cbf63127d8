import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { repairSchema } from "../../../shared/tools/mcp/schema.ts";
import { tool } from "../../support/agents.ts";

const [text, number] = [{ type: "string" }, { type: "number" }];
const object = (properties, rest) => ({ type: "object", properties, ...rest });

test.each([
  ["a flag for a bound", { minimum: 0, exclusiveMinimum: true, exclusiveMaximum: false }, { exclusiveMinimum: 0 }],
  ["a tuple", { items: [text], additionalItems: number }, { type: "array", prefixItems: [text], items: number }],
  ["no items", { type: "array" }, { type: "array", items: {} }],
  ["no type", { enum: ["a"] }, { type: "string", enum: ["a"] }],
  ["Python's type", { type: "int", nullable: true }, { type: ["integer", "null"] }],
  ["a nullable choice", { enum: ["a"], nullable: true }, { type: ["string", "null"], enum: ["a", null] }],
  ["an unknown type", { type: "any", description: "D" }, { description: "D" }],
  ["Python's pattern", { ...text, pattern: "(?P<a>x)" }, text],
  ["draft 3's required", { properties: { a: { ...text, required: true } } }, object({ a: text }, { required: ["a"] })],
  ["a reference", { $ref: "#/definitions/a~1b%20c", description: "D" }, { ...text, description: "D" }],
  ["a broken reference", { $ref: "#/$defs/gone", description: "D" }, { description: "D" }],
  ["another document", { $ref: "other.json#/a" }, {}],
  ["recursion", { $ref: "#/definitions/node" }, object({ next: { type: "object" } })],
  ["oneOf", { oneOf: [text, { $ref: "#/gone" }] }, { anyOf: [text, {}] }],
  ["patterns for keys", { patternProperties: { a: text }, additionalProperties: false }, {}],
  [
    "fields named as keywords",
    object({ $ref: text, id: text, type: text }),
    object({ $ref: text, id: text, type: text }),
  ],
])("a field with %s is repaired", (_, field, repaired) => {
  const definitions = { "a/b c": text, node: object({ next: { $ref: "#/definitions/node" } }) };
  expect(repairSchema({ id: "x", definitions, properties: { field } })).toEqual(object({ field: repaired }));
});

test.each([
  [undefined, object({})],
  [{ $ref: "#" }, object({})],
  [{ $ref: "#/$defs/in", $defs: { in: object({ a: text }) } }, object({ a: text })],
  [{ allOf: [object({ a: text }), { required: ["b"] }] }, object({ a: text, b: {} }, { required: ["b"] })],
  [
    { oneOf: [object({ a: text, b: text }, { required: ["a", "b"] }), object({ a: number }, { required: ["a"] })] },
    object({ a: { anyOf: [text, number] }, b: text }, { required: ["a"] }),
  ],
])("the top becomes one plain object (%#)", (schema, repaired) => {
  expect(repairSchema(schema)).toEqual(repaired);
});

test("references that double at each level stay small", () => {
  const $defs = Array.from({ length: 40 }, (_, n) => ({ $ref: `#/$defs/${n + 1}` })).map((a) => object({ a, b: a }));
  expect(JSON.stringify(repairSchema({ $ref: "#/$defs/0", $defs })).length).toBeLessThan(50_000);
});

test("any field becomes valid 2020-12, which defineTool takes and can check with", async () => {
  const keywords = `type properties items prefixItems additionalItems additionalProperties required enum const $ref $id
    anyOf oneOf allOf not pattern format minimum exclusiveMinimum multipleOf maxLength nullable default examples`;
  const leaf = fc.constantFrom(null, true, false, 0, -1, 1.5, "object", "array", "(", "#", "#/properties/a", "#/%");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      leaf,
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom(...keywords.split(/\s+/)), tie("value"), { maxKeys: 6 }),
    ),
  }));
  const ajv = new Ajv2020();
  const holds = fc.asyncProperty(value, value, async (a, argument) => {
    const input = repairSchema({ properties: { a } });
    expect(ajv.validateSchema(input), ajv.errorsText()).toBe(true);
    await tool("t", () => {}, { input }).parameters.check({ a: JSON.parse(JSON.stringify(argument)) });
  });
  await fc.assert(holds, { seed: 7, numRuns: 2000 });
});
