import fc from "fast-check";
import { expect, test } from "vitest";
import { visibleSoFar, withoutMarkup } from "../../../shared/engine/visible.ts";

const CALL = '<tool_call>{"name":"book","arguments":{"seats":4}}</tool_call>';
const FINAL = "<|start|>assistant<|channel|>final<|message|>";

/** The reasoning is marked from its first character, so no part of it may be previewed. */
const MARKED = [
  ...["think", "THINKING", "Thought", "reasoning", "seed:think"].map((tag) => [`<${tag}>Hm.</${tag}>\n\nYes.`, "Yes."]),
  ["<think>Hm.</think>\n<think>Cut o", ""],
  ["<think>the user wants a poem</think>the rain", "the rain"],
  ["<think> the user wants a poem </think> the rain", "the rain"],
  ["<think>\n\n</think>\n\nYes.", "Yes."],
  ["<thinking>Hm.</think>Yes.", "Yes."],
  ['<think mode="deep">Hm.</think>Yes.', "Yes."],
  ["<think>a <reasoning>b</reasoning> c</think>Yes.", "Yes."],
  ["<think>Try\n```\nx</think>Yes.", "Yes."],
  ["<think>They ask what `</think>` is. Say so.</think>A tag.", "A tag."],
  ["<think>They ask what the </think> tag is.</think>A tag.", "A tag."],
  ["<think>I know what it is</think>Yes.", "Yes."],
  [`<think>I could use ${CALL}</think>No need.`, "No need."],
  ["<think>Hm.</think>Yes.</think>", "Yes."],
  ["One.\n<think>Hm.</think>\nTwo.", "One.\nTwo."],
  ["Sure. <think>They want\na sum.</think> It is 4.", "Sure. It is 4."],
  ["The answer is <think>2 and 2</think> 4.", "The answer is 4."],
  ["Hello <think>plan</think> there", "Hello there"],
  ["Hello! <think>Should I add", "Hello!"],
  ["Hello <think>should I add", "Hello"],
  ["Steps:\n- <think>Which first?</think>Boil it.", "Steps:\n- Boil it."],
  ["你好。<think>用户在问候。</think>有什么事？", "你好。有什么事？"],
  ["[THINK]Hm.[/THINK]Yes.", "Yes."],
  ["◁think▷Hm.◁/think▷Yes.", "Yes."],
  ["<|channel>thought\nHm.<channel|>Yes.<turn|>", "Yes."],
  ["<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>", "Yes."],
  [`<|channel|>analysis<|message|>Hm.<|end|>${FINAL}Yes.<|return|>`, "Yes."],
  ["<|channel|>analysis<|message|>Hm.<|channel|>final<|message|>Yes.", "Yes."],
  [`<|channel|>commentary<|message|>Wait.<|end|>${FINAL}Yes.`, "Yes."],
  ["<|channel|>analysis<|message|>Cut o", ""],
  ["<|start|>assistant<|message|>Yes.<|end|>", "Yes."],
  ...[
    "<|im_end|>",
    "<|eot_id|>",
    "<|endoftext|>",
    "</s>",
    "<end_of_turn>",
    "<｜end▁of▁sentence｜>",
    "<|IM_END|>",
  ].flatMap((token) =>
    ["Yes.", "Yes ", "Here it is", "Yes.\n", "```\nx\n```"].map((text) => [text + token, text.trim()]),
  ),
  ["> Be brief.<|im_end|>", "> Be brief."],
  ["Run:\n\n    ls<|im_end|>", "Run:\n\n    ls"],
  ["<|im_start|>assistant\nYes.<|im_end|>\n<|im_start|>user\nThanks!", "Yes."],
  ["<|start_header_id|>assistant<|end_header_id|>\n\nYes.<|eot_id|>", "Yes."],
  ["It is <|begin_of_box|>4<|end_of_box|>.", "It is 4."],
  [`One moment.\n${CALL}`, "One moment."],
  ['One moment. [TOOL_CALLS]book[ARGS]{"seats":4}', "One moment."],
  ['<function_calls>\n<invoke name="book">\n</invoke>\n</function_calls>', ""],
  ['{"name": "book", "parameters": {"seats": 4}}', ""],
  ["[book(seats=4)]", ""],
];

const UNMARKED = [
  ["They want a greeting. </think> Hello!", "Hello!"],
  ["they want a greeting </think> Hello!", "Hello!"],
  ["Hm.</think>Yes.", "Yes."],
  ["I know what it is </think> Yes.", "Yes."],
  ["So **yes**</think>**Yes.**", "**Yes.**"],
  ['Say "hi"</think>"Hi"', '"Hi"'],
  ["Hm.\n</THINKING>\n\nYes.", "Yes."],
  ["Try\n```\nx\n```\n</think>\nYes.", "Yes."],
  ["They ask about the <think> tag. Explain.</think>It opens reasoning.", "It opens reasoning."],
  ["They ask about the <think> tag.\nExplain.\n</think>\nIt opens reasoning.", "It opens reasoning."],
  [`Perhaps:\n${CALL}\nNo.</think>Hello!`, "Hello!"],
  [`Hm.<|end|>${FINAL}Yes.`, "Yes."],
  ["analysisThey greet.assistantfinalHello!", "Hello!"],
];

const KEPT = [
  "模型会输出 </think> 来结束推理。",
  "In C#: List<Thought> items = new(); then add to it.",
  "The field has type Option<Reasoning>\n\nSo it may be absent.",
  "The XML lacks a closing tag: <reasoning>\nAdd it at the end.",
  "Two causes.\n\n1. A proxy.\n2. The server strips </think>\n\nUpdate it.",
  "End it with </think>",
  "Use `</think>` or <think>.",
  "Use ``<think>a ` b</think>`` there.",
  "```\n<think>a</think>\n```",
  "~~~xml\n<think>a</think><|im_end|>\n~~~",
  `\`\`\`\`md\n\`\`\`\n${CALL}\n\`\`\`\n\`\`\`\``,
  `1. Send this:\n   \`\`\`\n   ${CALL}\n   \`\`\``,
  `Like so: \`\`\`xml\n${CALL}\n\`\`\``,
  `The page says:\n> ${CALL}\n> </think>`,
  `Like so:\n\n    ${CALL}\n    <think>a</think>`,
  `It says "${CALL}" at the top.`,
  `The page holds ${CALL}, which I ignored.`,
  "The <think> tag opens it, and the </think> tag closes it.",
  "<think> tags hold reasoning.",
  "<think> and </think> enclose reasoning.",
  "R1 reasons between <think> and </think>.",
  "R1 wraps it in <think>...</think> before it answers.",
  "Qwen emits <think>some reasoning</think> first.",
  "It starts with <think>.\nIt ends with </think>.",
  "Mit <think> beginnt es, und mit </think> endet es.",
  "模型用<think>和</think>包裹推理。",
  "- <think>: opens\n- </think>: closes",
  "| Tag | Use |\n|---|---|\n| <think> | opens |\n| </think> | closes |",
  "**<think>** opens it.",
  "Calls go in a <tool_call> block, or after [TOOL_CALLS].",
  "ChatML ends a turn with <|im_end|>",
  "The stop token is <|im_end|>.",
  'Set stop to "<|im_end|>" and "</s>".',
  "Harmony has a <|channel|> token and a <|message|> token.",
  "A turn opens with <|im_start|>user and a line break.",
  "Was <s>10</s>",
  "a < b, <b>bold</b>, <thinker>, x <|> y and f <| g |> h",
  '{"name": "Ana", "parameters": {"age": 4}}',
  "analysisResult is undefined.",
  "One.\n\n\n  Two  spaces.",
];

const isTool = (name) => name === "book";

test.each([...MARKED, ...UNMARKED])("a person sees %j as %j", (text, shown) => {
  expect(withoutMarkup(text, isTool).text).toBe(shown);
});

test.each(KEPT)("%j stays as it is, and holds no call", (text) => {
  expect(withoutMarkup(text, isTool)).toMatchObject({ text, written: [] });
  expect(withoutMarkup(`<think>Hm.</think>${text}\n<|im_end|>`, isTool)).toMatchObject({ text, written: [] });
});

test.each(MARKED)("wherever %j breaks off, its preview is a beginning of the answer", (text, shown) => {
  const previews = Array.from(text, (_char, index) => visibleSoFar(text.slice(0, index + 1)));
  expect(previews.filter((preview) => !shown.startsWith(preview))).toEqual([]);
});

test("a preview shows plain text at once, and nothing that follows a call", () => {
  expect(visibleSoFar("If a < b, use `<think>` and")).toBe("If a < b, use `<think>` and");
  expect(visibleSoFar(`One moment.\n${CALL}\nIt is booked.`)).toBe("One moment.");
});

test("whatever is in a fence stays, and is no call", () => {
  const pieces = fc.constantFrom(...[...MARKED, ...UNMARKED].map(([text]) => text), "\n", " ");
  const property = fc.property(fc.array(pieces), (texts) => {
    const text = `\`\`\`\`\`\`\`\`\n${texts.join("")}\n\`\`\`\`\`\`\`\``;
    expect(withoutMarkup(text, isTool)).toMatchObject({ text, written: [] });
  });
  fc.assert(property, { seed: 1 });
});

test("a long reply of tags that never close is read to its end", () => {
  const text = "the <think> tag, `a, the <tool_call> tag ".repeat(20_000).trim();
  expect(withoutMarkup(`${text}.<|im_end|>`).text === `${text}.`).toBe(true);
});
