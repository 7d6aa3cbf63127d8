import { THEIR_TURNS } from "../measures/growth.ts";
import { mean, quantile } from "../rig/statistics.ts";
import { number, valuesOf, writesOf } from "./tables.ts";

const [WIDTH, MARGIN, GUTTER, COLUMNS] = [880, 28, 36, 2];
const [TOP, HEADING, ROW, BAR, BETWEEN] = [66, 46, 22, 13, 22];
const [NAME_WIDTH, VALUE_WIDTH] = [152, 62];
const PANEL_WIDTH = (WIDTH - 2 * MARGIN - GUTTER * (COLUMNS - 1)) / COLUMNS;

/** It has a background of its own, since a page's theme need not be the one that the image is told of. */
const STYLE = `
  svg { --card: #ffffff; --edge: #d0d7de; --ink: #1f2328; --dim: #59636e; --ours: #0b6bcb; --theirs: #b4bcc6; }
  @media (prefers-color-scheme: dark) {
    svg { --card: #151b23; --edge: #3d444d; --ink: #e6edf3; --dim: #9ba5b0; --ours: #58a6ff; --theirs: #566170; }
  }
  text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: var(--dim); }
  rect { fill: var(--theirs); }
  path { stroke: var(--ink); }
  .card { fill: var(--card); stroke: var(--edge); }
  .title { font-size: 14px; font-weight: 600; fill: var(--ink); }
  .ours text { font-weight: 600; fill: var(--ink); }
  .ours rect { fill: var(--ours); }
`;

export function chart({ cold, warm, growth }) {
  const of = (all, name) => [...all].map(([contestant, samples]) => [contestant, valuesOf(samples, name)]);
  const writes = [...growth].map(([contestant, own]) => [contestant, [mean(writesOf(own).slice(0, THEIR_TURNS))]]);
  const panels = [
    ["Cold start", "From process start to the first model request", " ms", of(cold, "askMs")],
    ["Peak memory", "Of the function that asks the model", " MB", of(cold, "peakMb")],
    ["DynamoDB write units", `The mean of a session's first ${THEIR_TURNS} turns`, "", writes],
    ["Warm CPU", "A turn, in all functions together", " ms", of(warm, "cpuMs")],
    ["Cold turn", "From message to answer, with every function cold", " ms", of(cold, "answerMs")],
    ["Warm turn", "From message to answer, with no delay in any queue", " ms", of(warm, "wallMs")],
  ];
  const panelHeight = HEADING + cold.size * ROW + BETWEEN;
  const height = TOP + Math.ceil(panels.length / COLUMNS) * panelHeight;
  const placed = panels.map((each, index) => {
    const x = MARGIN + (index % COLUMNS) * (PANEL_WIDTH + GUTTER);
    return `<g transform="translate(${x} ${TOP + Math.floor(index / COLUMNS) * panelHeight})">\n${panel(...each)}\n</g>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">
<title>Wakeloop beside the bare SDKs and other agent frameworks</title>
<style>${STYLE}</style>
<rect class="card" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="8"/>
<text x="${MARGIN}" y="38">One question, one tool call and one answer, on loopback. Shorter is better. Bars are medians, and lines join the quartiles.</text>
${placed.join("\n")}
</svg>
`;
}

function panel(title, subtitle, unit, series) {
  const rows = series
    .map(([contestant, values]) => [contestant, ...[0.25, 0.5, 0.75].map((share) => quantile(values, share))])
    .sort((a, b) => a[2] - b[2]);
  const scale = (PANEL_WIDTH - NAME_WIDTH - VALUE_WIDTH) / Math.max(...rows.map((row) => row[3]));
  const at = (value) => (NAME_WIDTH + value * scale).toFixed(1);
  const bars = rows.map(([{ name, isOurs }, low, middle, high], index) =>
    [
      `<g${isOurs ? ' class="ours"' : ""} transform="translate(0 ${HEADING + index * ROW})">`,
      `<text y="11">${name}</text>`,
      `<rect x="${NAME_WIDTH}" width="${Math.max(1.5, middle * scale).toFixed(1)}" height="${BAR}" rx="2"/>`,
      (high - low) * scale >= 2 ? `<path d="M${at(low)} ${BAR / 2}H${at(high)}"/>` : "",
      `<text x="${at(high)}" dx="7" y="11">${number(middle, middle < 20 ? 1 : 0)}${unit}</text></g>`,
    ].join(""),
  );
  return [`<text class="title" y="14">${title}</text>`, `<text y="32">${subtitle}</text>`, ...bars].join("\n");
}
