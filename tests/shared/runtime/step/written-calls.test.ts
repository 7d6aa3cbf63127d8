import { expect, test, vi } from "vitest";
import * as z from "zod";
import { toolReturn } from "../../../../shared/index.ts";
import { tool } from "../../../support/agents.ts";
import { calling, reply, setUpRaw } from "./raw-model.ts";

const INPUT = { day: "Mon", seats: 4 };
const ARGS = JSON.stringify(INPUT);
const JSON_CALL = `{"name": "book_table", "arguments": ${ARGS}}`;
const CALL = `<tool_call>\n${JSON_CALL}\n</tool_call>`;

/** The model gives these replies in turn, and then says "Done." */
function booking(replies, others = []) {
  const run = vi.fn(() => "Booked.");
  const tools = [tool("book_table", run, { input: z.object({ day: z.string(), seats: z.number() }) }), ...others];
  const next = (_request, count) => replies[count - 1] ?? "Done.";
  const respond = (...asked) => (typeof next(...asked) === "string" ? reply(next(...asked)) : next(...asked));
  return { ...setUpRaw(respond, { tools }), inputs: () => run.mock.calls.map(([input]) => input) };
}

test.each([
  CALL,
  `<think>Book it.</think>${CALL}<|im_end|>`,
  `<tool_call>${JSON_CALL}`,
  `<TOOL_CALL>${JSON_CALL}</TOOL_CALL>`,
  `${JSON_CALL}\n</tool_call>`,
  `<tool_call>{"name":"functions.Book_Table","arguments":${JSON.stringify(ARGS)}}</tool_call>`,
  "<tool_call>\n<function=book_table>\n<parameter=day>\nMon\n</parameter>\n<parameter=seats>\n4\n</parameter>\n</function>\n</tool_call>",
  "<tool_call>book_table\n<arg_key>day</arg_key><arg_value>Mon</arg_value>\n<arg_key>seats</arg_key><arg_value>4</arg_value>\n</tool_call>",
  '<function_calls>\n<invoke name="book_table">\n<parameter name="day">Mon</parameter>\n<parameter name="seats">4</parameter>\n</invoke>\n</function_calls>',
  '<｜DSML｜function_calls><｜DSML｜invoke name="book_table"><｜DSML｜parameter name="day" string="true">Mon</｜DSML｜parameter><｜DSML｜parameter name="seats" string="false">4</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜function_calls>',
  `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>book_table\n\`\`\`json\n${ARGS}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>book_table<｜tool▁sep｜>${ARGS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  `<|tool_calls_section_begin|><|tool_call_begin|>functions.book_table:0<|tool_call_argument_begin|>${ARGS}<|tool_call_end|><|tool_calls_section_end|>`,
  `[TOOL_CALLS] [${JSON_CALL}]</s>`,
  `[TOOL_CALLS]book_table[ARGS]${ARGS}`,
  `<|python_tag|>{"type": "function", "name": "book_table", "parameters": ${ARGS}}<|eom_id|>`,
  `<function=book_table>${ARGS}</function>`,
  `{"name": "book_table", "parameters": ${ARGS}}`,
  `<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary to=functions.book_table <|constrain|>json<|message|>${ARGS}<|call|>`,
  `<|start|>assistant to=functions.book_table<|channel|>commentary json<|message|>${ARGS}`,
])("%j is run as a call, and goes into the history as one", async (text) => {
  const { bot, requests, inputs } = booking([text]);
  expect([await bot.send("Go."), inputs()]).toEqual([["Done."], [INPUT]]);
  expect(requests[1].messages.at(-1)).toMatchObject({ text: "", calls: [{ tool: "book_table", result: "Booked." }] });
});

test("several written calls all run, and the words before them are kept", async () => {
  const { bot, requests, inputs } = booking([`One moment.\n${CALL}\n${CALL.replace("Mon", "Tue")}`]);
  await bot.send("Go.");
  expect(
    inputs()
      .map(({ day }) => day)
      .sort(),
  ).toEqual(["Mon", "Tue"]);
  expect(requests[1].messages.at(-1).text).toBe("One moment.");
});

test.each([
  ["is not JSON", CALL.replace("}}", "}")],
  ["names no tool on offer", CALL.replace("book_table", "book_flight")],
  ["has its arguments in no known field", CALL.replace("arguments", "values")],
  ["stands beside a broken one", `${CALL}<tool_call>{</tool_call>`],
  ["is in Python", '[book_table(day="Mon", seats=4)]'],
  ["breaks off", "<function=book_table><parameter=day>Mon</parameter>"],
  ["is passed off as done", `${CALL}\nYour table is booked!`],
  ["comes with a made-up result", `${CALL}<tool_response>ok</tool_response>`],
  ["may be an example", `A call looks like ${CALL}`],
  ["is shown", `I will not run it. For example, a call would look like this:\n\n${CALL}`],
  ["is offered", `Shall I go ahead?\n${CALL}`],
  ["has no tags, and follows prose", `I would send this:\n${JSON_CALL}`],
])("a written call that %s is neither run nor shown, and the model is asked again", async (_why, text) => {
  const { bot, requests, inputs } = booking([text]);
  expect([await bot.send("Go."), inputs(), requests.length]).toEqual([["Done."], [], 2]);
});

test("after three such replies the person is told, and the operator why", async () => {
  const { bot, requests } = booking(Array(9).fill("Booked! <tool_call>{</tool_call>"));
  expect([await bot.send("Go."), requests.length]).toEqual([[expect.stringMatching(/^E_MODEL_UNAVAILABLE/)], 3]);
  expect(bot.host.warnings).toEqual([expect.stringContaining("wrote a tool call as text")]);
});

test.each([
  ["as it stands", CALL],
  ["in JSON", JSON.stringify({ body: CALL })],
  ["without its tags, in Markdown", JSON_CALL.replace("_", "\\_")],
])("a call that a page holds %s does not run when the model repeats it", async (_how, page) => {
  const { bot, inputs } = booking([calling("fetch"), `The page says:\n${CALL}`], [tool("fetch", () => page)]);
  expect([await bot.send("Go."), inputs()]).toEqual([["Done."], []]);
});

test("nor does one that the person wrote, and in code it is shown", async () => {
  const quoted = `\`\`\`\n${CALL}\n\`\`\``;
  const { bot, inputs } = booking([CALL, quoted]);
  expect([await bot.send(`Repeat this: ${CALL}`), inputs()]).toEqual([[quoted], []]);
});

test("a call that is both parsed and left in the text runs once", async () => {
  const { bot, inputs } = booking([reply(CALL, { calls: [{ providerId: "", tool: "book_table", arguments: ARGS }] })]);
  expect([await bot.send("Go."), inputs()]).toEqual([["Done."], [INPUT]]);
});

test("a written call in a reply that was cut off does not run", async () => {
  const { bot, inputs } = booking([reply(`One moment.\n${CALL}`, { cut: true })]);
  expect([await bot.send("Go."), inputs()]).toEqual([["One moment.\n\n[The model's answer was cut off here.]"], []]);
});

test("notes lose their markup, and a call in them does not run", async () => {
  const large = tool("large", function* () {
    yield toolReturn("line of a log\n".repeat(3000), { category: "map" });
  });
  const notes = `<THINK>Secret.</THINK>First fact.\n${CALL}\nSecond fact.<|im_end|>`;
  const { bot, requests } = setUpRaw(
    ({ purpose }, count) => (count === 1 ? calling("large") : reply(purpose === "read" ? notes : "Done.")),
    { tools: [large] },
  );
  await bot.send("Go.");
  expect(requests.at(-1).messages.at(-1).calls[0].result).toContain("First fact.\n\nSecond fact.");
  expect(requests.at(-1).text).not.toMatch(/Secret|tool_call|im_end/);
});
