import { build } from "esbuild";
import { encode } from "iconv-lite";
import { detect } from "jschardet";
import { expect, test, vi } from "vitest";
import { decodeText } from "../../../shared/base/text/decode.ts";
import { CHECKOUT } from "../../support/folders.ts";

vi.mock("jschardet", async (original) => ({ detect: vi.fn((await original()).detect) }));

const CODE = "const total = sum(prices);\n";

test.each([
  ["windows-1252", "“Café, 5€”"],
  ["windows-1252", "Grüße"],
  ["windows-1252", "informação e ação"],
  ["windows-1252", `${CODE.repeat(100)}// café`],
  ["gb18030", "你好\r\n世界"],
  ["gb18030", "你好😀世界"],
  ["gb18030", "BMI,姓名\n22,张三\n"],
  ["gb18030", `${CODE.repeat(100)}// 合计\n${CODE.repeat(100)}`],
  ["gb18030", `${CODE.repeat(20_000)}// 合计`],
  ["utf-16", "a\r\n中"],
  ["utf-8", `${CODE.repeat(20_000)}// café`],
  ["utf-8", "é😀"],
  ["utf-8", '<meta charset="gbk">中文'],
])("text in %s is read without being told so (%#)", async (encoding, text) => {
  expect((await decodeText(encode(text, encoding))).replaceAll(CODE, "")).toBe(text.replaceAll(CODE, ""));
});

test("the detector is asked only about what is not ASCII", async () => {
  detect.mockClear();
  for (const text of ["", "plain"]) await decodeText(Buffer.from(text));
  expect(detect).not.toHaveBeenCalled();
  await decodeText(encode("中文", "gb18030"));
  expect(detect).toHaveBeenCalledOnce();
});

test("webhook reaches neither the detector nor the encoder, and all else imports them on demand", async () => {
  const heavyImportsOf = async (...entryPoints) => {
    const options = {
      bundle: true,
      platform: "node",
      format: "esm",
      packages: "external",
      outdir: "out",
      write: false,
    };
    const { metafile } = await build({ ...options, entryPoints, absWorkingDir: CHECKOUT, metafile: true });
    const imports = Object.values(metafile.inputs).flatMap(({ imports }) => imports);
    return imports.filter(({ path }) => /^(jschardet|iconv-lite)/.test(path)).map(({ kind }) => kind);
  };
  expect(await heavyImportsOf("functions/webhook.ts")).toEqual([]);
  const others = await heavyImportsOf("functions/tool.ts", "functions/step.ts", "shared/tools/index.ts");
  expect(new Set(others)).toEqual(new Set(["dynamic-import"]));
});
