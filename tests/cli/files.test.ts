import { readdirSync, readFileSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Downloads, readAttachment, typedPath } from "../../cli/files.ts";
import { FILE_BYTES_MAX } from "../../shared/storage/files.ts";
import { folderWith } from "../support/folders.ts";

test("a saved file replaces nothing, follows no link, is never hidden and stays in its folder", async () => {
  const folder = folderWith({ "out/a.csv": "mine", "agent.ts": "mine" });
  symlinkSync(join(folder, "missing"), join(folder, "out/link"));
  const downloads = new Downloads(join(folder, "out"));
  const names = {
    "a.csv": "a (1).csv",
    "x/a.csv": "a (2).csv",
    "../agent.ts": "agent.ts",
    link: "link (1)",
    ".env": "_env",
    "..": "file",
    "-rf": "_rf",
    "C:a?.txt": "C_a_.txt",
    "résumé 1.csv": "résumé 1.csv",
    [`${"报".repeat(190)}.xlsx`]: `${"报".repeat(78)}.xlsx`,
  };
  for (const [given, saved] of Object.entries(names))
    expect(await downloads.save(given, Buffer.from("theirs"))).toBe(join(folder, "out", saved));
  expect(["out/a.csv", "agent.ts"].map((path) => readFileSync(join(folder, path), "utf8"))).toEqual(["mine", "mine"]);
  expect(readdirSync(folder)).not.toContain("missing");
});

test("by default, files go to a new folder outside the project", async () => {
  const path = await new Downloads().save("a.test.ts", Buffer.from("x"));
  onTestFinished(() => rmSync(dirname(path), { recursive: true }));
  expect([dirname(dirname(path)), basename(path)]).toEqual([tmpdir(), "a.test.ts"]);
});

test("what cannot be attached is named with its cause", async () => {
  const folder = folderWith({ large: "", small: "" });
  truncateSync(join(folder, "large"), FILE_BYTES_MAX + 1);
  await expect(readAttachment(join(folder, "large"))).rejects.toThrow(/large cannot be attached: it is over/);
  await expect(readAttachment(join(folder, "none"))).rejects.toThrow("there is no such file");
  await expect(readAttachment(folder)).rejects.toThrow("not a plain file");
  await expect(readAttachment(join(folder, "small"), 10)).rejects.toThrow("may have 10 files");
});

test.each([
  ["my file.csv", "my file.csv"],
  ["my\\ file.csv", "my file.csv"],
  ["'my file.csv'", "my file.csv"],
  ["~/a.csv", join(homedir(), "a.csv")],
])("the typed path %s is %s", (typed, path) => expect(typedPath(typed)).toBe(path));
