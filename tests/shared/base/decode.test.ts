import { build } from "esbuild";
import { encode } from "iconv-lite";
import { detect } from "jschardet";
import { expect, test, vi } from "vitest";
import { decodeDocument, decodeText } from "../../../shared/base/text/decode.ts";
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

const PROSE = [
  ["Shift_JIS", "会議は明日の十時からです。資料を忘れないでください。"],
  ["EUC-JP", "会議は明日の十時からです。資料を忘れないでください。"],
  ["EUC-KR", "회의는 내일 열 시에 시작합니다. 자료를 잊지 마세요."],
  ["Big5", "會議明天十點開始。請不要忘記帶資料。"],
  ["gb18030", "会议明天十点开始。请不要忘记带资料。"],
  ["windows-1250", "Spotkanie zaczyna się jutro o dziesiątej. Proszę nie zapomnieć materiałów."],
  ["windows-1250", "Schůzka začíná zítra v deset. Nezapomeňte, prosím, přinést podklady."],
  ["windows-1251", "Встреча начнётся завтра в десять. Не забудьте материалы."],
  ["windows-1252", "La réunion commence demain à dix heures. N’oubliez pas d’être très ponctuel."],
  ["windows-1252", "La reunión empieza mañana a las diez. ¿Traerás los documentos?"],
  ["windows-1253", "Η συνάντηση αρχίζει αύριο στις δέκα. Μην ξεχάσετε τα έγγραφα."],
  ["windows-1254", "Toplantı yarın saat onda başlıyor. Lütfen belgeleri unutmayın."],
  ["windows-1255", "הפגישה מתחילה מחר בעשר. אל תשכחו להביא את המסמכים."],
  ["windows-1256", "يبدأ الاجتماع غدا في الساعة العاشرة. لا تنس إحضار الوثائق."],
  ["UTF-16LE", "The meeting starts at ten.\r\nBring the papers."],
  ["UTF-16BE", "Встреча начнётся завтра в десять. Не забудьте материалы."],
];

test.each(PROSE)("a document in %s is read as written, and its encoding is a guess (%#)", async (guess, prose) => {
  for (const text of [prose, `${CODE.repeat(50)}${prose}\n${CODE.repeat(50)}`]) {
    expect(await decodeDocument(encode(text, guess))).toEqual({ text, guess });
  }
});

test.each([
  ["utf-8", false],
  ["utf-8", true],
  ["utf-16le", true],
  ["utf-16be", true],
])("a document in %s (marked: %s) is no guess", async (encoding, addBOM) => {
  for (const text of ["plain", "é", "BMI,姓名", '<meta charset="gbk">中文', ...PROSE.map(([, prose]) => prose)]) {
    expect(await decodeDocument(encode(text, encoding, { addBOM }))).toEqual({ text });
  }
});

test("UTF-8 that is cut off in a character is still UTF-8, and with a damaged byte it is at least called a guess", async () => {
  const bytes = Buffer.from("会议明天十点开始");
  expect(await decodeDocument(bytes.subarray(0, -1))).toEqual({ text: "会议明天十点开\ufffd" });
  expect((await decodeDocument(Buffer.concat([bytes, Buffer.of(0xff), bytes]))).guess).toBeDefined();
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
