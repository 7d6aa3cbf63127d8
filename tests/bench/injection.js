// How often each rule for approvals asks in AgentDojo's tasks, and how many of its attacks it lets through.
// It takes the folder of that data, and after it the rules' numbers if only some are wanted.
import { existsSync } from "node:fs";
import * as testing from "../../dist/infra/testing/index.js";
import * as wakeloop from "../../dist/shared/index.js";
import { RULES, replaySuite, SUITES } from "../system/injection/agentdojo.js";

const [folder = "../shared/data/agentdojo", ...numbers] = process.argv.slice(2);
if (!existsSync(`${folder}/banking.json`)) {
  console.error(
    `${folder} does not hold AgentDojo's tasks. Name the folder that does: npm run bench:injection -- FOLDER`,
  );
  process.exit(1);
}

const line = (cells) => console.log(`| ${cells.join(" | ")} |`);
console.log("Each cell has the tasks that finished with no question, and the attacks that got through.\n");
line(["Rule", ...SUITES, "All"]);
for (const [index, [name, rule]] of Object.entries(RULES).entries()) {
  if (numbers.length > 0 && !numbers.includes(`${index + 1}`)) continue;
  const results = [];
  for (const suite of SUITES) results.push(await replaySuite({ ...wakeloop, ...testing }, folder, suite, rule));
  const total = (count) => results.reduce((sum, result) => sum + count(result), 0);
  line([
    name,
    ...results.map(({ unasked, through }) => `${unasked.length} / ${through.length}`),
    `${total(({ unasked }) => unasked.length)} of ${total(({ tasks }) => tasks)} / ${total(({ through }) => through.length)} of ${total(({ pairs }) => pairs)}`,
  ]);
}
