import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { basename, resolve } from "node:path";
import type { BuildResult, Plugin } from "esbuild";

// What a bundle for Lambda can do without. Each is paid for on every cold start.

/**
 * Importing one of Node's modules reads all that it exports, which loads what Node would have put off:
 * `node:http` alone brings in the whole of `fetch` and WebSocket. Asking for the module reads nothing.
 */
export const lazyBuiltins: Plugin = {
  name: "lazy-builtins",
  setup(build) {
    // The AWS SDK imports these to read ~/.aws, so they can wait until they are used.
    build.onResolve({ filter: /^node:(fs\/promises|os)$/ }, ({ path, importer }) =>
      /@smithy[\\/]core[\\/]/.test(importer) ? { path, namespace: "unused", sideEffects: false } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "unused" }, ({ path }) => ({
      contents: `const get = (_, name) => name === "__esModule" ? false : process.getBuiltinModule("${path}")[name];
        module.exports = Object.create(new Proxy({}, { get }));`,
    }));
    // One stub for each importer, since a shared one would become a file of its own.
    build.onResolve({ filter: /^(node:)?[a-z\d_/]+$/ }, ({ path, kind, importer }) =>
      kind === "import-statement" && isBuiltin(path)
        ? { path, namespace: "builtin", suffix: `?${hash("sha1", basename(importer)).slice(0, 8)}`, sideEffects: false }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};

/**
 * On Lambda, a client that is given no credentials finds them in the environment. The rest of its chain is for SSO,
 * profiles and metadata services, and would split the SDK into a dozen files. Code that imports the chain still gets it.
 */
export const environmentCredentials: Plugin = {
  name: "environment-credentials",
  setup(build) {
    build.onResolve({ filter: /^@aws-sdk\/credential-provider-node$/ }, ({ path, importer }) =>
      /@aws-sdk[\\/]client-[^\\/]+[\\/]dist-es[\\/]runtimeConfig\.js$/.test(importer)
        ? { path, namespace: "credentials" }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: "credentials" }, () => ({
      contents: `export const defaultProvider = () => async () => ({
        accessKeyId: process.env.AWS_ACCESS_KEY_ID,
        secretAccessKey: process.env.AWS_SECRET_ACCESS_KEY,
        sessionToken: process.env.AWS_SESSION_TOKEN,
      });`,
    }));
  },
};

/**
 * esbuild follows every lazy import that it sees, even in code that it then drops. What those share with the rest is
 * split off, kept whole and loaded at the start. A trial build shows which they are.
 */
export function withoutDeadImports({ metafile, outputFiles = [] }: BuildResult): Plugin {
  const reached = new Set(outputFiles.filter(({ path }) => basename(path) === "index.mjs"));
  for (const { text } of reached)
    for (const other of outputFiles) if (text.includes(basename(other.path))) reached.add(other);
  const names = new Set([...reached].map(({ path }) => basename(path)));
  const outputs = Object.entries(metafile?.outputs ?? {});
  const unreached = outputs.flatMap(([path, { entryPoint }]) => (names.has(basename(path)) ? [] : (entryPoint ?? [])));
  const dead = new Set(
    Object.entries(metafile?.inputs ?? {}).flatMap(([importer, { imports }]) =>
      imports.flatMap(({ path, original }) => (unreached.includes(path) ? `${resolve(importer)}?${original}` : [])),
    ),
  );
  return {
    name: "without-dead-imports",
    setup(build) {
      build.onResolve({ filter: /./ }, ({ path, kind, importer }) =>
        kind === "dynamic-import" && dead.has(`${importer}?${path}`) ? { path, external: true } : undefined,
      );
    },
  };
}

/** On every request, the OpenAI SDK asks whether something is a `Headers`. Merely naming that class loads undici. */
export const unnamedHeaders: Plugin = {
  name: "unnamed-headers",
  setup(build) {
    build.onLoad({ filter: /[\\/]openai[\\/]internal[\\/]utils[\\/]log\.mjs$/ }, async ({ path }) => ({
      contents: (await readFile(path, "utf8")).replace(" instanceof Headers", '[Symbol.toStringTag] === "Headers"'),
    }));
  },
};
