import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { TEMPLATES, type Template, type TemplateName } from "./catalog.ts";
import { OWN_FOLDER } from "./packages.ts";
import { STARTERS, type Starter } from "./providers.ts";

/** What running an example in a clone leaves beside it. */
const LEFT_BEHIND = /^(\.|node_modules$|cdk\.out$)/;

/** A folder of examples/, by path, as it is to be written into the working directory. */
export function exampleFiles(template: TemplateName, name: string, provider: Starter): Map<string, string> {
  const folder = join(OWN_FOLDER, "examples", template);
  const { omits = [] }: Template = TEMPLATES[template];
  const files = new Map<string, string>();
  for (const path of pathsIn(folder).filter((each) => !omits.includes(each))) {
    const text = readFileSync(join(folder, path), "utf8");
    const own = path === "agent.ts" ? personalised(text, template, name, provider) : text;
    // A script is an ES module, and the project may be CommonJS.
    files.set(path.replace(/\.js$/, ".mjs"), existsSync("tsconfig.json") ? withJsImports(own) : own);
  }
  return files;
}

function pathsIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !LEFT_BEHIND.test(name))
    .flatMap((entry) =>
      entry.isDirectory() ? pathsIn(join(folder, entry.name)).map((path) => `${entry.name}/${path}`) : entry.name,
    )
    .sort();
}

/** Gives the agent its owner's name for it, unless a sub-agent has that one, and their provider's model. */
function personalised(source: string, template: TemplateName, name: string, provider: Starter): string {
  const { model } = STARTERS[provider];
  const isTaken = source.includes(`name: "${name}",`);
  const lines = [`name: "${isTaken ? template : name}",`, model].filter(Boolean);
  return source.replace(`name: "${template}",`, lines.join("\n  "));
}

/** Any tsconfig.json takes ".js" for a TypeScript file, and few take ".ts". */
function withJsImports(source: string): string {
  return source.replace(/(?<= from "\.\/[\w/-]+)\.tsx?(?=";$)/gm, ".js");
}
