import { WakeloopError } from "../shared/base/errors.ts";
import { type Questions, questions } from "./questions.ts";

/** One question, after which the keyboard is free for whatever runs next. */
export const askOnce: Questions["ask"] = async (question, options) => {
  const asking = questions();
  try {
    return await asking.ask(question, options);
  } finally {
    asking.close();
  }
};

/** Throws unless the person agrees, or has agreed already with `--yes`. */
export async function confirm(question: string, isAgreed = false): Promise<void> {
  if (isAgreed) return;
  if (!process.stdin.isTTY)
    throw new WakeloopError("E_USAGE", `${question} No terminal is there to answer. Add --yes to agree.`);
  const reply = await askOnce(`${question} (y/n)`, { otherwise: "Nothing was changed." });
  if (!/^y(es)?$/i.test(reply)) throw new WakeloopError("E_DECLINED", "Nothing was changed.");
}
