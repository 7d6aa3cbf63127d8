/**
 * A reply's text without the reasoning that some models write into it. A block counts at the very start or at
 * the start of a line outside code, so an answer that is about these tags keeps them.
 */
export function withoutThinking(text: string): string {
  // Some chat templates write the opening tag themselves, and only the closing one comes back.
  const orphan = /(?<![ `"'(])<\/think>|<\/think>(?=\n+\S)/.exec(text);
  const before = text.slice(0, orphan?.index ?? 0);
  const isInCode = before.split("```").length % 2 === 0;
  const rest = orphan && !before.includes("<think>") && !isInCode ? text.slice(orphan.index + orphan[0].length) : text;
  return rest
    .replace(/^(?:\s*<(think(?:ing)?|thought|reasoning)>.*?(?:<\/\1>|$))+/s, "")
    .replace(/^```.*?(?:^```|(?![\s\S]))|^<think>.*?<\/think>\s*/gms, (match) => (match.startsWith("```") ? match : ""))
    .trim();
}
