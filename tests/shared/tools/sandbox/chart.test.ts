import { expect, test } from "vitest";
import { ticksFor } from "../../../../dist/shared/tools/sandbox/chart.js";
import { errorsOf, run } from "./support.ts";

const bar = { type: "bar", labels: ["a", "b"], series: [{ values: [1, 2] }] };
const drawing = (chart, name = "a.png") => `chart("${name}", ${JSON.stringify({ ...bar, ...chart })})`;

test("each kind of chart is a PNG picture, in which every label shows", async () => {
  const charts = [
    {},
    { type: "line" },
    { type: "pie" },
    { type: "scatter", labels: undefined, series: [{ values: [[1, 2]] }] },
    { title: '</text><image href="a.png"/> & {a|b} \u0000' },
    { xLabel: "Größe, Цена, €" },
    { yLabel: "y" },
    { labels: ["北京", "b"] },
    { labels: ["上海", "b"] },
    {},
  ];
  const { written, logs } = await run(charts.map((chart, at) => drawing(chart, `${at}.png`)).join("\n"));
  expect(logs).toBe("");
  const pictures = written.map(({ bytes }) => Buffer.from(bytes));
  for (const png of pictures)
    expect([png.toString("latin1", 1, 4), png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual(["PNG", 1800, 1120]);
  expect(written.map(({ isPicture }) => isPicture)).toEqual(charts.map(() => true));
  // Only the first and the last are the same chart.
  expect(pictures.map((png) => pictures.findIndex((other) => other.equals(png)))).toEqual([
    0, 1, 2, 3, 4, 5, 6, 7, 8, 0,
  ]);
});

test("a chart that would mislead is refused", async () => {
  const cases = [
    [drawing({}, "a.jpg"), /ends in .png/],
    [drawing({ type: "radar" }), /bar.*line.*pie.*scatter/],
    [drawing({ labels: ["a"] }), /one value for each label/],
    [drawing({ series: [{ values: [1, "2 kg"] }] }), /expected number.*series\[0]\.values\[1]/s],
    [drawing({ type: "pie", series: [{ values: [1, -1] }] }), /none negative/],
    [drawing({ title: "é 서울 中 😀" }), /lack these characters: 서 울 😀\./],
  ];
  expect(await errorsOf(cases.map(([code]) => code))).toEqual(cases.map(([, error]) => expect.stringMatching(error)));
});

test("an axis's ticks all have commas, unless they are years", () => {
  expect([8000, 10_000].map(ticksFor([2000, 9000]))).toEqual(["8,000", "10,000"]);
  expect([2020, 2030].map(ticksFor([2021, 2026.5]))).toEqual(["2020", "2030"]);
});
