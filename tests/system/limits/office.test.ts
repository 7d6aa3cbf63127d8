import { build } from "esbuild";
import { expect, test } from "vitest";
// The built reader, since only JavaScript runs in a thread.
import { textOfOffice } from "../../../dist/shared/base/text/office/thread.js";
import { CHECKOUT } from "../../support/folders.ts";
import { docxOf, docxWith } from "../../support/office.js";

test("the thread gives the text, passes on a failure, and is ended by an abort", async () => {
  expect(await textOfOffice(docxWith("Hello"))).toBe("Hello");
  await expect(textOfOffice(docxOf("<w:p>"))).rejects.toThrow();
  await expect(textOfOffice(docxWith("Hello"), AbortSignal.abort())).rejects.toThrow("aborted");
});

test("no function starts with a reader's library, and only tool can reach one", async () => {
  const entryPoints = ["webhook", "step", "heartbeat", "tool"].map((name) => `functions/${name}.ts`);
  const options = { bundle: true, platform: "node", format: "esm", packages: "external", outdir: "out", write: false };
  const { inputs } = (await build({ ...options, entryPoints, absWorkingDir: CHECKOUT, metafile: true })).metafile;
  const librariesOf = (entry, isFollowed) => {
    const reached = new Set([entry]);
    for (const file of reached)
      for (const { path } of inputs[file]?.imports.filter(isFollowed) ?? []) reached.add(path);
    return ["mammoth", "numfmt", "saxes", "yauzl"].filter((name) => reached.has(name)).length;
  };
  expect(entryPoints.map((entry) => librariesOf(entry, ({ kind }) => kind !== "dynamic-import"))).toEqual([0, 0, 0, 0]);
  expect(entryPoints.map((entry) => librariesOf(entry, () => true))).toEqual([0, 0, 0, 4]);
});
