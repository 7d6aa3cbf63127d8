const WORD = /(?:[^\s"'|&;<>`$\0]|"[^"\0]*"|'[^'\0]*')+/g;
const QUOTED = /"([^"]*)"|'([^']*)'/g;

/** A command's words, with quotes to group them. Nothing if a quote is open, or if it is meant for a shell. */
export function wordsOf(command: string): string[] | undefined {
  if (command.replace(WORD, "").trim() !== "") return undefined;
  return (command.match(WORD) ?? []).map((word) => word.replace(QUOTED, "$1$2"));
}
