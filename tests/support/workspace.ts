import { join } from "node:path";
import { CHECKOUT, repositoryWith } from "./folders.ts";

/** The real server. It cannot start with the project's TypeScript 7, and must not fetch types from a registry. */
export const TYPESCRIPT_SERVER = {
  command: process.execPath,
  args: [join(CHECKOUT, "node_modules/typescript-language-server/lib/cli.mjs"), "--stdio"],
  extensions: [".ts"],
  initializationOptions: {
    tsserver: { path: join(CHECKOUT, "node_modules/typescript6/lib/tsserver.js") },
    disableAutomaticTypingAcquisition: true,
  },
  timeoutSeconds: 120,
};

export const BROKEN_FILE = "src/total.ts";
export const BROKEN = 'import { price } from "./price";\n\nexport const total: number = price("3");\n';
export const MENDED = BROKEN.replace('"3"', "3");
export const TYPE_ERROR =
  "src/total.ts:3:36 error 2345: Argument of type 'string' is not assignable to parameter of type 'number'.";
export const CLEARED = "No problems in src/total.ts.";

/** The arguments of the call that finds the error, and of the one that mends it. */
export const FIND = { action: "diagnostics", path: BROKEN_FILE };
export const MEND = { action: "replace", path: BROKEN_FILE, old_text: 'price("3")', text: "price(3)" };

/** Options for `workspace`, as plain JSON, on a new repository with one type error. */
export function projectWithTypeError() {
  const root = repositoryWith({
    "tsconfig.json": JSON.stringify({ compilerOptions: { strict: true, lib: ["es5"], types: [] } }),
    "src/price.ts": "export const price = (amount: number) => amount * 2;\n",
    [BROKEN_FILE]: BROKEN,
  });
  return { root, languageServers: [TYPESCRIPT_SERVER] };
}
