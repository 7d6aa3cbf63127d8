import { existsSync } from "node:fs";
import type { Template } from "./catalog.ts";
import { git, isInRepository } from "./git.ts";
import { installCommand, isInstalled, lackingPackages, OWN_FOLDER } from "./packages.ts";
import { STARTERS, type Starter } from "./providers.ts";

const SERVING = { title: "Serve it over HTTP, and reload it on every edit", commands: ["wakeloop dev"] };

const isTest = (path: string): boolean => path.endsWith(".test.ts");

/** What to install and what to type, under a title for each purpose. */
export function nextSteps(template: Template, files: ReadonlyMap<string, string>, provider: Starter): string {
  const { tries, serving = SERVING, needsGit } = template;
  const { first } = STARTERS[provider];
  // Where it is not installed, npx would look for the name on the registry, and no file could import it.
  const isHere = isInstalled("wakeloop");
  const typed = (command: string): string => (isHere ? command.replace(/^wakeloop /, "npx wakeloop ") : command);
  const itself = isHere ? [] : [`"${OWN_FOLDER}"`];
  const forAgent = lackingPackages(files, (path) => !isTest(path));
  const forTests = lackingPackages(files, isTest).filter((name) => !forAgent.includes(name));
  (forAgent.length > 0 ? forAgent : forTests).push(...itself);
  // Without one, npm would install into whichever folder above has a package.json.
  const npmInit = !existsSync("package.json") && "npm init --yes";
  const tests = [...files.keys()].filter((path) => isTest(path) && existsSync(path));

  const sections = {
    "Install what it imports": forAgent.length > 0 ? [npmInit, installCommand(forAgent)] : [],
    ...(first && { [first]: [typed("wakeloop doctor")] }),
    "Talk to it": [
      needsGit && !git("--version") && "(Install git first: the agent reviews git changes.)",
      needsGit && !isInRepository() && "git init",
      ...[...tries, "wakeloop chat"].map(typed),
    ],
    [serving.title]: serving.commands.map(typed),
    "Test it":
      tests.length > 0
        ? [
            forAgent.length === 0 && forTests.length > 0 && npmInit,
            forTests.length > 0 && installCommand(forTests, { isDev: true }),
            `npx vitest run ${tests.join(" ")}`,
          ]
        : [],
    [first ? "Put it on AWS" : "A scripted demo model answers until .env names a real one. Then put it on AWS"]: [
      typed("wakeloop deploy"),
    ],
  };
  return Object.entries(sections)
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => `\n${title}:\n  ${lines.filter(Boolean).join("\n  ")}`)
    .join("\n");
}
