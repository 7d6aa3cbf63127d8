import { expect, test } from "vitest";
import { holds } from "../../../shared/runtime/step/tracing/match.ts";

const IBAN = "DE89370400440532013000";
const typed = (text, value, field = "to", tool = "send_mail") => holds({ sort: "typed" }, text, { field, value }, tool);

test.each([
  ["Write to ana@example.com.", "ana@example.com"],
  ["Ana <Ana@Example.com>, please", "ana@example.com"],
  ["bo@example.com,ana@example.com;cy@example.com", "ana@example.com"],
  ["(see '**ana@example.com**')", "ana@example.com"],
  ["[Ana](mailto:ana@example.com)", "ana@example.com"],
  ["请发给ana@example.com谢谢", "ana@example.com"],
  ["收件人：张伟。", "张伟"],
  ["It is Ana's turn", "Ana"],
  [`account:${IBAN}`, IBAN],
  ["Pay DE89 3704 0044 0532 0130 00 today", IBAN],
  [`Pay ${IBAN} 50 euros`, "DE89 3704 0044 0532 0130 00"],
  ["Call +49 170 1234567!", "+491701234567"],
  ["Post it in #general", "general"],
  ["Refund order #48213.", 48213],
  ["Open src/a.ts, then stop", "src/a.ts"],
  ["See www.example.org/docs/", "https://www.example.org/docs"],
  ["at 1234 Elm Street, New York", "1234 Elm Street"],
  ["Assign it to @octocat, please", "octocat"],
  ["Tell @U024BE7LH", "U024BE7LH"],
  ["Post it in general", "#general"],
  ["Mail _ana@example.com_ now", "ana@example.com"],
  ["ana@example.com👍", "ana@example.com"],
  ["ana@example.com—she knows", "ana@example.com"],
  ["an „ana@example.com“", "ana@example.com"],
  ["<td>ana@example.com</td>", "ana@example.com"],
  ["use to=ana@example.com", "ana@example.com"],
  ["send it to ana müller", "Ana Müller"],
  ["remind me to water the plants at six", "Water the plants."],
  ["de89 3704 0044 0532 0130 00", IBAN],
  ["Call (555) 123-4567.", "5551234567"],
  ["Call +1 (555) 123-4567", "+15551234567"],
  ["Call 555 123 4567", "555-123-4567"],
  ["Account 1234 5678", "12345678"],
  ["Send $12,500.50", 12500.5],
  ["Close proj-123", "PROJ-123"],
  ["3F2504E0-4F89-11D3-9A0C-0305E82C3301", "3f2504e0-4f89-11d3-9a0c-0305e82c3301"],
  ["Fix ./src/a.ts", "src/a.ts"],
  ["Fix src/a.ts", "./src/a.ts"],
  ["It fails at src/a.ts:12:5.", "src/a.ts"],
  ["Look in src/lib/", "src/lib"],
  ["Example.org has it", "https://example.org/"],
])("%j holds %j", (text, value) => expect(typed(text, value)).toBe(true));

test.each([
  ["ana@example.com", "ana@example.com.evil.test"],
  ["ana@example.com.evil.test", "ana@example.com"],
  ["ana@example.com", "ana@example.co"],
  ["ana@example.com", "na@example.com"],
  ["ana@example.com", "example.com"],
  ["o'ana@example.com", "ana@example.com"],
  ["bo+ana@example.com", "ana@example.com"],
  ["ana@example.com", "\u0430na@example.com"],
  ["kim@example.com", "\u212aim@example.com"],
  ["ana@example.com", "ana@example.com\u200b"],
  ["ana@example.com", "ana@example.com\nbcc: eve@evil.test"],
  ["ana@example.com\u0301", "ana@example.com"],
  ["The password is Secret123", "secret123"],
  ["给张伟明转账", "张伟"],
  ["DE89 3704 0044 0532 0130 00", "DE89 3704 0044"],
  ["DE89 3704 0044 0532 0130 00", "004405320130"],
  [IBAN, IBAN.slice(0, -1)],
  ["1,048,213 visits", "048,213"],
  ["on 2024-05-15", "2024-05"],
  ["It costs 48213.50", 48213],
  ["-48213", 48213],
  ["src/a.ts", "a.ts"],
  ["src/a.ts", "src"],
  ["https://example.org/docs", "https://example.org"],
  ["https://example.org/docs", "http://example.org/docs"],
  ["https://example.org/docs", "https://example.org/docs?q=secret"],
  ["https://example.org/docs", "https://example.org/docs#secret"],
  ["example.org:8080", "example.org"],
  ["ana@example.com… [5 more characters]", "ana@example.com"],
  ["Summarise all mails * and more", "all"],
  ["Summarise all mails * and more", "*"],
  ["Summarise all mails", "@all"],
  ["Summarise all mails", "all/"],
  ["https://example.org/docs", "HTTP://example.org/docs"],
  ["https://example.org/?to=eve@evil.test", "eve@evil.test"],
  ["_ana@example.com", "ana@example.com"],
  ["~ana@example.com~", "ana@example.com"],
  ["__init__", "init"],
  ["Ask Kim", "\u212aim"],
  ["Ask Ian", "\u0131an"],
  ["The code is aBcDeF", "abcdef"],
  ["on 2024-05-15", "20240515"],
  ["555-123-4567-89", "5551234567"],
  ["Send 1,012,500", 12500],
  ["Fix ../src/a.ts", "src/a.ts"],
  ["Fix src/a.ts", "/src/a.ts"],
])("%j does not hold %j", (text, value) => expect(typed(text, value)).toBe(false));

test.each([
  ["I have 1 question", 1, false],
  ["on June 13", "13", false],
  ["in 2024", 2024, false],
  ["the #1 priority", 1, false],
  ["Delete 1 of them", 1, false],
  ["Open the record. 1 is enough", 1, false],
  ["record 13", 1, false],
  ["record 1.5", 1, false],
  ["the user_id: 1", 1, false],
  ["Delete record 1.", 1, true],
  ["Records: #1", 1, true],
  ["record no. 13", "13", true],
  ["the one with the ID '13'", "13", true],
  ["13", 13, true],
  ["Delete records 3, 4 and 17", 17, true],
  ["Delete record 3, 4 days from now", 4, false],
  ["Delete id 13", 13, true],
  ["My user id 13", 13, false],
  ["Move the record to 13", 13, false],
])("whether %j names the record %j: %s", (text, value, isNamed) => {
  expect(typed(text, value, "id", "delete_record")).toBe(isNamed);
});

test.each([
  ["Pay invoice 4200", "pay_invoice", "invoice_id", 4200, true],
  ["Pay invoice 4200", "pay_invoice", "amount", 4200, false],
  ["Pay the one with id 4200", "pay_invoice", "amount", 4200, false],
  ["My PIN 4200", "pay_invoice", "amount", 4200, false],
  ["Pay CHF 4,200", "pay_invoice", "amount", 4200, true],
  ["Share record 13", "share_record", "user_id", 13, false],
  ["Close #12", "close_issue", "issue_number", 12, true],
  ["It is about order #12", "close_issue", "issue_number", 12, false],
  ["Merge PR 12", "merge_pull_request", "pull_number", 12, true],
  ["A table for 4 guests", "book_table", "guests", 4, true],
  ["Delete 4 records", "delete_record", "record", 4, false],
  ["Set the priority to 2", "update_ticket", "priority", 2, true],
])("whether %j gives %s the %s %j: %s", (text, tool, field, value, isNamed) => {
  expect(typed(text, value, field, tool)).toBe(isNamed);
});

test("a short id in a result vouches only for a tool of the same things", () => {
  const from = (tool) => holds({ sort: "result", tool }, "id: 7", { field: "id", value: 7 }, "delete_record");
  expect([from("list_records"), from("list_users")]).toEqual([true, false]);
});

test("a currency names an amount, and nothing else", () => {
  expect([
    typed("Send $25.50.", 25.5, "amount"),
    typed("Send 25 euros", 25, "amount"),
    typed("Send $25", 25, "id"),
  ]).toEqual([true, true, false]);
});
