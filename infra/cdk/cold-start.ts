import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { basename, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { BuildResult, Plugin } from "esbuild";

// What a bundle for Lambda can do without. Each is paid for on every cold start.

const OWN_FOLDER = fileURLToPath(new URL("../../shared", import.meta.url));

/**
 * Importing one of Node's modules reads all that it exports, which loads what Node would have put off:
 * `node:http` alone brings in all of undici. So each import gets a stub that asks for the module instead.
 */
export const lazyBuiltins: Plugin = {
  name: "lazy-builtins",
  setup(build) {
    build.onResolve({ filter: /^(node:)?[a-z\d_/]+$/ }, ({ path, kind, importer }) => {
      if (kind !== "import-statement" || !isBuiltin(path)) return undefined;
      const stub = stubFor(path, importer);
      // One for each importer, since a shared stub would become a file of its own.
      const suffix = `?${hash("sha1", basename(importer) + stub).slice(0, 8)}`;
      return { path, namespace: "builtin", suffix, sideEffects: false, pluginData: stub };
    });
    build.onLoad({ filter: /./, namespace: "builtin" }, ({ pluginData }) => ({
      contents: `module.exports = ${pluginData};`,
    }));
  },
};

function stubFor(name: string, importer: string): string {
  const whole = `process.getBuiltinModule(${JSON.stringify(name)})`;
  const isSdk = /[\\/]@(smithy|aws-sdk)[\\/]/.test(importer);
  // The SDK has these only to read ~/.aws.
  if (isSdk && /^node:(fs\/promises|os)$/.test(name))
    return `Object.create(new Proxy({}, { get: (_, key) => key === "__esModule" ? false : ${whole}[key] }))`;
  // esbuild copies a module's own exports, which also loads some. Code that is known to use only names can inherit them.
  const usesNames = (isSdk || importer.startsWith(OWN_FOLDER)) && /^node:(crypto|fs|https?|util|zlib)$/.test(name);
  return usesNames ? `Object.create(${whole})` : whole;
}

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
      const paths = [...dead].map((each) => each.slice(each.lastIndexOf("?") + 1).replace(/\W/g, "."));
      build.onResolve({ filter: new RegExp(`^(${paths.join("|")})$`) }, ({ path, kind, importer }) =>
        kind === "dynamic-import" && dead.has(`${importer}?${path}`) ? { path, external: true } : undefined,
      );
    },
  };
}

/** Two edits to the OpenAI SDK. Should a release be worded otherwise, they miss, and it only starts more slowly. */
export function leanOpenAi({ metafile }: BuildResult): Plugin {
  const hasOtherUser = Object.entries(metafile?.inputs ?? {}).some(
    ([importer, { imports }]) =>
      !resolve(importer).startsWith(OWN_FOLDER) &&
      imports.some(({ path }) => /(^|node_modules\/)openai(\/|$)/.test(path)),
  );
  return {
    name: "lean-openai",
    setup(build) {
      // It asks of each request whether something is a `Headers`, and merely naming that class loads undici.
      build.onLoad({ filter: /[\\/]openai[\\/]internal[\\/]utils[\\/]log\.mjs$/ }, async ({ path }) => ({
        contents: (await readFile(path, "utf8")).replace(" instanceof Headers", '[Symbol.toStringTag] === "Headers"'),
      }));
      if (hasOtherUser) return;
      // Four fifths of it are the methods for each endpoint, and we call only `post`.
      build.onLoad({ filter: /[\\/]openai[\\/]client\.mjs$/ }, async ({ path }) => ({
        contents: (await readFile(path, "utf8")).replace(
          /this\.\w+ = new API\.\w+\(this\);|^OpenAI\.(\w+) = \1;/gm,
          "",
        ),
      }));
      build.onResolve({ filter: /^\.\/resources\// }, ({ path, importer, resolveDir }) =>
        /[\\/]openai[\\/]client\.mjs$/.test(importer)
          ? { path: resolve(resolveDir, path), sideEffects: false }
          : undefined,
      );
    },
  };
}
