import { expect, test } from "vitest";
import { Multipart } from "../../../shared/base/multipart.ts";

const parse = ({ type, chunks }) =>
  new Response(Buffer.concat(chunks), { headers: { "content-type": type } }).formData();

test("a form's fields and file are read back as they were given", async () => {
  const bytes = Buffer.from("\r\n--\r\n\0\xff", "latin1");
  const file = { field: "files[0]", name: "费用.csv", mediaType: "text/csv", bytes };
  const form = await parse(new Multipart({ caption: "你好\r\n--", empty: "" }, file));
  expect([...form.keys()]).toEqual(["caption", "empty", "files[0]"]);
  expect([form.get("caption"), form.get("empty")]).toEqual(["你好\r\n--", ""]);
  expect(form.get("files[0]")).toMatchObject({ name: "费用.csv", type: "text/csv" });
  expect(Buffer.from(await form.get("files[0]").arrayBuffer())).toEqual(bytes);
});

test("neither a file's name nor its type can end the part's header", async () => {
  const file = { field: "file", name: 'a"\\\r\nb', mediaType: "text/csv\r\n\r\nmore", bytes: Buffer.from("1") };
  const got = (await parse(new Multipart({}, file))).get("file");
  expect([got.name, got.type, await got.text()]).toEqual(["a'___b", "application/octet-stream", "1"]);
});
