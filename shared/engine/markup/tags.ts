// The control markup of the common chat templates. Every pattern is bounded, so that a search takes linear time.

/** As in `<seed:think>` and DeepSeek's `<｜DSML｜invoke>`. */
export const PREFIX = "(?:[a-z]{1,12}:|[|｜]DSML[|｜])?";

export interface Block {
  kind: "reasoning" | "call";
  opens: RegExp;
  /** Without one, a block lasts to the end of its paragraph. */
  closes?: RegExp;
}

const pattern = (source: string): RegExp => new RegExp(source, "i");
const token = (name: string): string => `<[|｜]${name.replaceAll("_", "[_▁]")}[|｜]>`;
const pair = (kind: Block["kind"], opens: string, closes?: string): Block => ({
  kind,
  opens: pattern(opens),
  closes: closes === undefined ? undefined : new RegExp(closes, "gi"),
});
const element = (kind: Block["kind"], name: string, rest = String.raw`(?: \w{1,20}=[^<>\n]{1,200})? ?`): Block =>
  pair(kind, `<${PREFIX}${name}${rest}>`, `</${PREFIX}${name} ?>`);

export const BLOCKS: readonly Block[] = [
  ...["think(?:ing)?", "thoughts?", "reasoning"].map((name) => element("reasoning", name)),
  pair("reasoning", String.raw`\[THINK\]`, String.raw`\[/THINK\]`),
  pair("reasoning", "◁think▷", "◁/think▷"),
  pair("reasoning", token("(?:begin_of_thought|start_thinking)"), token("(?:end_of_thought|end_thinking)")),
  pair("reasoning", String.raw`<\|channel>`, String.raw`<channel\|>`),
  ...["tool_?call", "tool_?calls", "tool_use", "function_call", "function_calls"].map((name) => element("call", name)),
  // A model that makes up a result has made up the call too.
  ...["tool_response", "function_results"].map((name) => element("call", name)),
  element("call", "invoke", String.raw` name=[^<>\n]{1,200}`),
  element("call", "function", String.raw`=[^<>\n]{1,200}`),
  pair("call", token("tool_calls(?:_section)?_begin"), token("tool_calls(?:_section)?_end")),
  pair("call", token("tool_call_(?:begin|start)"), token("tool_call_end")),
  pair("call", token("(?:python_start|start_action)"), token("(?:python_end|end_action)")),
  pair("call", String.raw`<\|tool_call>`, String.raw`<tool_call\|>`),
  pair("call", String.raw`\[TOOL_CALLS\]|${token("(?:python_tag|tool_call)")}`),
];

/** The head of a message in Harmony, the format of gpt-oss. It names a channel and, for a call, the tool. */
export const HARMONY = pattern(
  String.raw`<\|(?:start|channel)\|>(?:(?:[\w.=/-]| (?=to=|<|json|code)|<\|(?:channel|constrain)\|>){0,200}<\|message\|>|\w{0,20})`,
);
export const HARMONY_END = /<\|(?:end|call|return|start|channel)\|>/gi;

const ROLES = "assistant|model|user|system|tool|ipython";

/** The head of a turn. */
export const ROLE = pattern(
  String.raw`(?:<\|im_start\|>|<start_of_turn>|<\|turn>|<\|(?:start_header_id|header_start)\|>)(?:${ROLES})?|${token(`(?:${ROLES}|observation)`)}`,
);

/** Any other special token. Most end a turn. */
export const TOKEN = pattern(String.raw`<[|｜][\w▁]{2,40}[|｜]>|<(?:end_of_turn|eos|bos|turn\||/s)>|<seed:eos>`);

/** A call with no tags, as Llama writes it in JSON or in Python. Only the tool's name tells it from an answer. */
export const BARE_CALL = pattern(
  String.raw`(?:\[\s{0,20})?\{\s{0,20}(?:"type": ?"function",\s{0,20})?"name": ?"([^"\n]{1,100})",\s{0,20}"(?:arguments|parameters)":|\[([\w.-]{1,100})\((?=\w{1,100}=|\)\])`,
);

/** What may be the beginning of any of these, at the end of a text that is still being written. */
export const UNFINISHED =
  /(?:<(?:[/|｜a-z][^<>\n]{0,220}>?)?|◁[/\w]{0,6}▷?|\[\/?[A-Z_]{0,10}\]?|(?:^|\n)(?:\[[\w.-]{0,100}(?:\(\w{0,100}\)?)?|\[?\s{0,20}\{[\s\w":,.-]{0,160}))$|<[A-Z][\w:]{0,30}>?$/;
