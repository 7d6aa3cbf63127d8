import { randomBytes } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { addToEnvFile, readEnvFile } from "../../infra/project/env-file.ts";
import { codeOf } from "../../shared/base/errors.ts";
import { answer, tell } from "../terminal.ts";
import type { Variable } from "./catalog.ts";
import { git } from "./git.ts";
import { STARTERS, type Starter } from "./providers.ts";

/** False if the name is taken, even by a link that leads nowhere. */
export function create(file: string, text: string, mode?: number): boolean {
  mkdirSync(dirname(file), { recursive: true });
  try {
    writeFileSync(file, text, { flag: "wx", mode });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
    answer(`Kept ${file}, which was there already.`);
    return false;
  }
  answer(`Wrote ${file}.`);
  return true;
}

/** The paths that hold something other than what `files` would put there. */
export function obstaclesTo(files: ReadonlyMap<string, string>): string[] {
  const statOf = (path: string) => statSync(path, { throwIfNoEntry: false });
  const obstacle = (path: string, fits: () => boolean | undefined): string | undefined => {
    const folder = dirname(path);
    const above = folder === "." ? undefined : obstacle(folder, () => statOf(folder)?.isDirectory());
    return above ?? (lstatSync(path, { throwIfNoEntry: false }) && !fits() ? path : undefined);
  };
  const found = [...files].map(([path, text]) =>
    obstacle(path, () => statOf(path)?.isFile() && readFileSync(path, "utf8") === text),
  );
  return [...new Set(found.filter((path) => path !== undefined))];
}

/** Writes `.env.example` and `.env`. A `.env` that is there gets only the values that a new agent needs and it lacks. */
export function writeEnvFiles(variables: readonly Variable[], provider: Starter, isNew: boolean): void {
  create(".env.example", envFile(variables, provider, new Map()));

  const values = new Map<string, string>();
  for (const { name, isRandom, sample } of variables) {
    const value = isRandom ? randomBytes(24).toString("base64url") : sample;
    if (value !== undefined) values.set(name, value);
  }
  if (git("ls-files", "--error-unmatch", ".env")) {
    const names = variables.map(({ name }) => name).join(" or ");
    tell(`Warning: git tracks .env, so no ${names} was put there. Run "git rm --cached .env" before you add secrets.`);
  } else if (!existsSync(".env")) {
    create(".env", envFile(variables, provider, values), 0o600);
  } else if (statSync(".env").isDirectory()) {
    tell(`Warning: .env is a folder. Set the variables of .env.example in the environment.`);
  } else if (isNew) {
    const old = readEnvFile(".env");
    for (const { name, isRandom } of variables) {
      const value = values.get(name);
      if (value === undefined || old[name]?.trim()) continue;
      addToEnvFile(".env", new Map([[name, value]]));
      answer(`Added a ${isRandom ? "random" : "sample"} ${name} to the end of .env.`);
    }
  }
}

function envFile(variables: readonly Variable[], provider: Starter, values: ReadonlyMap<string, string>): string {
  const own = variables.map(({ name, about }) => `# ${about}\n${name}=${values.get(name) ?? ""}`);
  return `${[STARTERS[provider].env, ...own].join("\n\n")}

# Optional. "wakeloop deploy" sends the stack's alarms to this address.
WAKELOOP_ALARM_EMAIL=
`;
}
