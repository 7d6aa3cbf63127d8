import { expect, test } from "vitest";
import * as z from "zod";
import { loadSuite } from "../../../infra/eval/suite.ts";
import { defineAgent } from "../../../shared/index.ts";
import { tool } from "../../support/agents.ts";

const input = z.object({
  id: z.string(),
  amount: z.number().optional(),
  urgent: z.boolean().optional(),
  to: z.enum(["card", "voucher"]).optional(),
});
const agent = defineAgent({
  name: "test",
  people: { ana: { ids: ["http:ana"] } },
  tools: [tool("refund", () => "", { input }), tool("result", () => "")],
});
const load = (text) => loadSuite(text, "evals.yaml", agent);
const withLines = (...lines) => `version: 1\ncases:\n  - name: one\n${lines.map((line) => `    ${line}\n`).join("")}`;
const expecting = (checks) => withLines("message: Hi", `expect: ${checks}`);
const calling = (fields) => expecting(`{ neverCalls: { tool: refund, input: { ${fields} } } }`);

test.each(["no", "007", "1e3", "true", "null", "1.10", "0x1F", "12:30", "2027-01-01", "12345678901234567890", "~"])(
  "%s stays as it was typed where text is wanted",
  async (word) => {
    const lines = [
      `message: ${word}`,
      `person: ${word}`,
      `stubs: { result: ${word} }`,
      `expect: { contains: [${word}] }`,
    ];
    const [one] = (await load(`%YAML 1.1\n---\n${withLines(...lines)}`)).cases;
    expect([one.messages[0].text, one.person.id, one.stubs.result[0].result, ...one.expect.contains]).toEqual(
      Array(4).fill(word),
    );
  },
);

test.each(["\r\n", "\r"])("lines may end in %j", async (end) => {
  const text = expecting("{ contains: a }");
  expect(await load(text.replaceAll("\n", end))).toEqual(await load(text));
});

test("plain values, comments, anchors and yes for a switch are read as meant", async () => {
  const text = `version: 1 # the format
threshold: 0.80
cases:
  - &first
    name: one
    message: Hi # a greeting
    expect: { approval: no, calls: { tool: refund, input: { id: "007", amount: -1.5, urgent: true } } }
  - <<: *first
    name: two
`;
  const { threshold, cases } = await load(text);
  expect([threshold, cases[1].name, cases[1].messages[0].text, cases[1].digest]).toEqual([
    0.8,
    "two",
    "Hi",
    cases[0].digest,
  ]);
  expect(cases[1].expect).toEqual({
    approval: false,
    calls: [{ tool: "refund", input: { id: "007", amount: -1.5, urgent: true } }],
  });
});

test.each([
  [calling("id: 007"), '5:56: 007 can be read in two ways. Write "007" in quotes for the text, or else 7.'],
  [calling("amount: 1e3"), "or else 1000."],
  [calling("urgent: no"), "or else false."],
  [calling("amount: 12345678901234567890"), "two ways"],
  [calling("id: 7"), '"id" is of type number here, and string in the agent. Put quotes round it.'],
  [calling("to: vaucher"), 'there is no value "vaucher". Did you mean "voucher"?'],
  [calling("ammount: 7"), 'there is no field "ammount". Did you mean "amount"?'],
  [withLines("message: Order #12 is late"), '4:14: YAML drops what follows "Order"'],
  [withLines("message: Note: it is late"), "4:14: "],
  [withLines("message: !urgent help"), "4:14: Unresolved tag"],
  [withLines("message: *bold*"), "alias"],
  [withLines("message: a", "message: b"), "5:5: Map keys must be unique"],
  [withLines("mesage: Hi", "expect: { contains: a }"), '4:5: there is no field "mesage". Did you mean "message"?'],
  [withLines("message:", "expect: { contains: a }"), '4:5: "message" is empty'],
  [withLines("expect: { contains: a }"), '3:5: this case needs either "message" or "messages".'],
  [withLines("message: Hi"), '3:5: "expect" is missing.'],
  [
    withLines("message: Hi", "real: refnd", "expect: { contains: a }"),
    '5:5: there is no tool "refnd". Did you mean "refund"?',
  ],
  [withLines("message: Hi", "stubs: { refnd: a }", "expect: { contains: a }"), "5:14: there is no tool"],
  [withLines("message: Hi", "stubs: { refund: { ok: a } }", "expect: { contains: a }"), 'no field "ok"'],
  [withLines("message: Hi", "files: gone.pdf", "expect: { contains: a }"), "5:5: a file cannot be attached"],
  [expecting("{}"), '"expect" has no check'],
  [expecting("{ contains: [$1,000] }"), 'YAML ends "$1" at the comma'],
  [expecting("{ matches: '(' }"), "not a regular expression"],
  [expecting("{ output: { a: 1 } }"), 'the agent has no "output"'],
  [`${expecting("{ contains: a }")}  - { name: one, message: a, expect: { contains: a } }`, "6:7: two cases"],
  [`threshold: 80\n${expecting("{ contains: a }")}`, '1:1: "threshold" must be at most 1.'],
  ["version: 2\nsuites: []", '"version" must be 1'],
  ["version: 1\n---\ncases: []", "a second document"],
  [withLines("message:\u00a0Hi", "expect: {}"), "4:13: this is a no-break space"],
  [withLines("message: Hi", "stubs: { refund: { result: { a: Yes sir, gladly } } }"), "a field with no value"],
  [withLines("message: Hi", "person: Ana", "expect: { contains: a }"), '5:5: "Ana" is nearly "ana"'],
  ["", "no file of cases"],
])("a malformed file is refused with its place: %#", async (text, message) => {
  await expect(load(text)).rejects.toThrow(message);
  await expect(load(text)).rejects.toThrow(/^E_EVAL_FILE: evals\.yaml:\d+:\d+: [^\n]+$/);
});
