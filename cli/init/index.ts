import { existsSync, readdirSync } from "node:fs";
import { basename } from "node:path";
import { AGENT_NAME } from "../../shared/agent/define-agent.ts";
import { codeOf, messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { questions } from "../questions.ts";
import { answer, tell } from "../terminal.ts";
import { DEFAULT_TEMPLATE, listTemplates, TEMPLATES, type Template, type TemplateName } from "./catalog.ts";
import { exampleFiles } from "./example.ts";
import { git, ignorePrivateFiles, isInRepository } from "./git.ts";
import { nextSteps } from "./next-steps.ts";
import { installCommand, isInstalled, lackingPackages } from "./packages.ts";
import { STARTERS, type Starter } from "./providers.ts";
import { reviewerFiles } from "./reviewer.ts";
import { create, obstaclesTo, writeEnvFiles } from "./write.ts";

export interface InitOptions {
  yes?: boolean;
  template?: TemplateName;
  provider?: Starter;
}

interface Choices {
  template: TemplateName;
  name: string;
  provider: Starter;
  startsRepository: boolean;
}

/** All that a folder holds when someone has only just made it and installed a package. */
const BLANK = /^(node_modules|package\.json|.*[.-]lock(\.\w+)?|.*\.tgz|\.(DS_Store|npmrc|gitignore|env))$/;

export async function init(options: InitOptions): Promise<void> {
  const lacksRepository = git("--version") && !isInRepository();
  const { template = DEFAULT_TEMPLATE, provider = "openai" } = options;
  const defaults = {
    template,
    name: nameFrom(basename(process.cwd())) ?? template,
    provider,
    // A folder with other things in it may be a home or a desktop, all of which would count as changes.
    startsRepository: lacksRepository && readdirSync(".").every((name) => BLANK.test(name)),
  };
  const choices = options.yes || !process.stdin.isTTY ? defaults : await ask(defaults, options, lacksRepository);
  try {
    write(choices);
  } catch (error) {
    if (codeOf(error) === undefined || error instanceof WakeloopError) throw error;
    throw new WakeloopError(
      "E_INIT",
      `${process.cwd()} cannot be written to (${messageOf(error)}). Fix that, and run "wakeloop init" again.`,
    );
  }
}

/** Also fit for a stack's name, which takes no "_". */
function nameFrom(folder: string): string | undefined {
  const words = folder
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return words?.join("-").slice(0, 32).replace(/-$/, "");
}

async function ask(defaults: Choices, options: InitOptions, lacksRepository: boolean): Promise<Choices> {
  const person = questions();
  const until = async (question: string, fallback: string, pattern: RegExp, hint: string): Promise<string> => {
    for (;;) {
      const given = await person.ask(`${question} [${fallback}]`, { fallback, otherwise: "Nothing was written." });
      if (pattern.test(given)) return given;
      tell(hint);
    }
  };
  const choose = async <Name extends string>(question: string, fallback: Name, among: Record<Name, unknown>) => {
    const names = Object.keys(among);
    const pattern = new RegExp(`^(${names.join("|")})$`, "i");
    return (await until(question, fallback, pattern, `Answer with one of ${names.join(", ")}.`)).toLowerCase() as Name;
  };
  try {
    let { template, name, provider, startsRepository } = defaults;
    if (!existsSync("agent.ts")) {
      if (options.template === undefined) {
        tell(`These are the templates:\n${listTemplates()}`);
        template = await choose("Which one will you start from?", template, TEMPLATES);
      }
      name = await until("What is the agent's name?", name, AGENT_NAME, 'Use up to 40 letters, digits, "-" and "_".');
      const question = "Whose model will it use: anthropic, bedrock, or openai (also for any server with its API)?";
      provider = await choose(question, provider, STARTERS);
    }
    if (lacksRepository) {
      const { needsGit }: Template = TEMPLATES[template];
      const question = `${needsGit ? "The agent reviews git changes. " : ""}Make this folder a git repository?`;
      const given = await until(question, startsRepository ? "yes" : "no", /^(y(es)?|no?)$/i, "Answer yes or no.");
      startsRepository = /^y/i.test(given);
    }
    return { template, name, provider, startsRepository };
  } finally {
    person.close();
  }
}

function write({ template, name, provider, startsRepository }: Choices): void {
  const isExample = template !== DEFAULT_TEMPLATE;
  const files = isExample ? exampleFiles(template, name, provider) : reviewerFiles(name, provider);
  // An example's files import each other, so half of one would not work.
  const obstacles = isExample ? obstaclesTo(files) : [];
  if (obstacles.length > 0) {
    throw new WakeloopError(
      "E_INIT",
      `The template "${template}" would overwrite ${obstacles.join(", ")}, so nothing was written. Move what is in the way, or run this in a new folder.`,
    );
  }

  if (startsRepository && git("init", "--quiet")) answer("Made this folder a git repository.");
  // Before .env, so that no secret is ever on disk unignored.
  const hadIgnoreFile = existsSync(".gitignore");
  const ignored = ignorePrivateFiles();
  if (ignored.length > 0)
    answer(hadIgnoreFile ? `Added ${ignored.join(", ")} to the end of .gitignore.` : "Wrote .gitignore.");

  const isNew = create("agent.ts", files.get("agent.ts") ?? "");
  // The other files fit only this agent.
  const isOurs = isNew || isExample;
  if (isOurs) for (const [path, text] of files) if (path !== "agent.ts") create(path, text);
  // An app that "cdk init" made runs tsc before every command.
  if (isNew && existsSync("tsconfig.json") && !isInstalled("vitest")) {
    const install = installCommand(
      lackingPackages(files, (path) => path === "agent.test.ts"),
      { isDev: true },
    );
    tell(`Warning: agent.test.ts imports vitest, so tsc may fail until you run "${install}".`);
  }
  writeEnvFiles(TEMPLATES[template].variables, provider, isOurs);
  answer(nextSteps(TEMPLATES[template], files, isOurs ? provider : "openai"));
}
