import { BarChart, LineChart, PieChart, ScatterChart } from "echarts/charts";
import { GridComponent, LegendComponent, TitleComponent } from "echarts/components";
import { type EChartsCoreOption, init, use } from "echarts/core";
import { SVGRenderer } from "echarts/renderers";
import * as z from "zod";
import { FONT, pngOf } from "./picture.ts";

const [WIDTH, HEIGHT] = [900, 560];
const POINTS_MAX = 20_000;
const SERIES_MAX = 20;
const SLICES_MAX = 30;
/** Up to this many bars, each has its label. */
const LABELLED_BARS_MAX = 40;
const COLOURS = [
  ..."#4e79a7 #f28e2b #59a14f #e15759 #76b7b2 #b07aa1 #edc948 #9c755f #d37295 #79706e".split(" "),
  ..."#a0cbe8 #ffbe7d #8cd17d #ff9d9a #1f6f6b #d4a6c8 #b6992d #d7b5a6 #fabfd2 #bab0ac".split(" "),
];

const Text = z.union([z.string(), z.number()]).transform((text) =>
  String(text)
    .slice(0, 200)
    .toWellFormed()
    .replace(/[\s\p{Cc}\uffff\ufffe]+/gu, " "),
);
const Common = z.strictObject({ title: Text.optional(), xLabel: Text.optional(), yLabel: Text.optional() });
const seriesOf = <Value>(value: z.ZodType<Value>) =>
  z
    .array(z.strictObject({ name: Text.optional(), values: z.array(value).min(1).max(POINTS_MAX) }))
    .min(1)
    .max(SERIES_MAX)
    .refine((all) => all.flatMap(({ values }) => values).length <= POINTS_MAX, `Draw at most ${POINTS_MAX} points.`);
const Labelled = Common.extend({
  type: z.enum(["bar", "line", "pie"]),
  stacked: z.boolean().optional(),
  labels: z.array(Text),
  series: seriesOf(z.number().nullable()),
})
  .refine(
    ({ labels, series }) => series.every(({ values }) => values.length === labels.length),
    "Each series needs one value for each label. Use null for a gap.",
  )
  .refine(
    ({ type, labels, series: [first, second] }) =>
      type !== "pie" || (!second && labels.length <= SLICES_MAX && first?.values.every((value) => (value ?? 0) >= 0)),
    `A pie takes one series of up to ${SLICES_MAX} values, none negative. Use a bar chart.`,
  );
const Scatter = Common.extend({ type: z.literal("scatter"), series: seriesOf(z.tuple([z.number(), z.number()])) });

const Chart = z.discriminatedUnion("type", [Labelled, Scatter]);
type Chart = z.infer<typeof Chart>;

export function draw(input: unknown): Uint8Array {
  const { data: chart, error } = Chart.safeParse(input);
  if (error) throw new Error(`Bad chart: ${z.prettifyError({ issues: error.issues.slice(0, 3) })}`);
  use([BarChart, LineChart, PieChart, ScatterChart, GridComponent, LegendComponent, TitleComponent, SVGRenderer]);
  const canvas = init(null, null, { renderer: "svg", ssr: true, width: WIDTH, height: HEIGHT });
  try {
    canvas.setOption({
      animation: false,
      color: COLOURS,
      textStyle: { fontFamily: FONT, fontSize: 14 },
      title: { text: chart.title, top: 16, textStyle: { fontSize: 20, width: WIDTH - 40, overflow: "truncate" } },
      ...(chart.type === "pie" ? pieOf(chart) : plotOf(chart)),
    });
    return pngOf(canvas.renderToSVGString());
  } finally {
    canvas.dispose();
  }
}

function pieOf({ labels, series }: z.infer<typeof Labelled>): EChartsCoreOption {
  const data = labels.map((name, at) => ({ name, value: series[0]?.values[at] ?? 0 }));
  const formatter = ({ name, percent }: { name: string; percent: number }): string => `${percent}%  ${name}`;
  const label = { fontSize: 14, formatter };
  return {
    series: {
      type: "pie",
      data,
      label,
      radius: "62%",
      center: ["50%", "54%"],
      percentPrecision: 1,
      stillShowZeroSum: false,
      itemStyle: { borderColor: "white", borderWidth: 1 },
    },
  };
}

function plotOf(chart: Chart): EChartsCoreOption {
  const { type, title, xLabel, yLabel } = chart;
  const names = chart.series.map(({ name }, at) => name || `Series ${at + 1}`);
  const legendRows = names.length > 1 ? Math.ceil(names.reduce((px, name) => px + widthOf(name) + 50, 0) / 760) : 0;
  const isStacked = chart.type !== "scatter" && chart.stacked;
  const axis = { nameLocation: "middle", nameGap: 32 };
  // A bar's length is its value, so its axis begins at zero.
  const scale = type !== "bar" && !isStacked;
  const points = chart.series.flatMap(({ values }) => values.map((value) => [value].flat()));
  const valueAxis = (at: 0 | -1): object => {
    const axisLabel = { fontSize: 13, formatter: ticksFor(points.flatMap((point) => point.at(at) ?? [])) };
    return { ...axis, type: "value", scale, axisLabel };
  };
  return {
    legend: { show: legendRows > 0, bottom: 12, textStyle: { fontSize: 13 } },
    grid: { left: 24, right: 32, top: title ? 64 : 28, bottom: 20 + 26 * legendRows, outerBoundsMode: "same" },
    xAxis: { ...(chart.type === "scatter" ? valueAxis(0) : { ...axis, ...categoriesOf(chart) }), name: xLabel },
    yAxis: { ...valueAxis(-1), name: yLabel },
    series: chart.series.map(({ values }, at) => ({
      type,
      name: names[at],
      data: values,
      stack: isStacked ? "all" : undefined,
      showSymbol: values.length <= 60,
      symbolSize: values.length > 1000 ? 3 : 7,
      // Otherwise a long series is drawn over several frames, of which only the first is kept.
      progressive: 0,
    })),
  };
}

function categoriesOf({ type, labels }: z.infer<typeof Labelled>): object {
  const isEach = labels.length <= (type === "bar" ? LABELLED_BARS_MAX : 12);
  const isCrowded = isEach && labels.some((label) => widthOf(label) > (WIDTH - 140) / labels.length);
  const axisLabel = { fontSize: 13, interval: isEach ? 0 : "auto", rotate: isCrowded ? 40 : 0 };
  return { type: "category", data: labels, axisLabel: { ...axisLabel, width: 200, overflow: "truncate" } };
}

/** All of an axis's ticks are written alike: with commas, unless its values may be years. */
export function ticksFor(values: number[]): (tick: number) => string {
  const useGrouping = !values.every((value) => value >= 1000 && value < 2200);
  return (tick) => tick.toLocaleString("en-US", { useGrouping, maximumSignificantDigits: 15 });
}

/** Roughly, in pixels. A character of three bytes is about twice as wide as one of one. */
function widthOf(text: string): number {
  return (text.length + Buffer.byteLength(text)) * 3.5;
}
