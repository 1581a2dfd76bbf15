// A line chart of the last minutes.

import { h, svg } from "../dom.js";

/** @typedef {{ name: string, points: [time: number, value: number][] }} Series */

const [WIDTH, HEIGHT] = [1000, 100];
const SPANS_MS = [1, 2, 5, 10, 15].map((minutes) => minutes * 60_000);
/** Readings further apart than this are not joined: the page was hidden, or the broker was away. */
const GAP_MS = 15_000;

export const LONGEST_SPAN_MS = Math.max(...SPANS_MS);

/** The lowest round number that is no less than `value`, and whose half is whole. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {Series["points"]} points */
function unbrokenRuns(points) {
  /** @type {Series["points"][]} */
  const runs = [];
  let last = -Infinity;
  for (const point of points) {
    if (point[0] - last > GAP_MS) runs.push([]);
    runs.at(-1)?.push(point);
    last = point[0];
  }
  return runs;
}

/**
 * @param {string} title
 * @param {Series[]} series
 * @param {(value: number | undefined) => string} format
 */
export function chart(title, series, format) {
  const points = series.flatMap((line) => line.points);
  const times = points.map(([time]) => time);
  const end = Math.max(...times);
  const span = SPANS_MS.find((span) => span >= end - Math.min(...times)) ?? LONGEST_SPAN_MS;
  const peak = Math.max(0, ...points.map(([, value]) => value));
  const top = ceiling(peak);
  /** @type {(point: [number, number]) => string} */
  const place = ([time, value]) =>
    `${(WIDTH * (1 - (end - time) / span)).toFixed(1)},${(HEIGHT * (1 - value / top)).toFixed(1)}`;

  const lines = series.flatMap((line, index) =>
    unbrokenRuns(line.points).map((run) => {
      const path = run.map(place).join(" ");
      const floor = [run.at(-1), run[0]].map((point) => place([point?.[0] ?? end, 0])).join(" ");
      const area = svg("polygon", { points: `${path} ${floor}` });
      return svg("g", { class: `series-${index}` }, area, svg("polyline", { points: path }));
    }),
  );
  const rules = [0, HEIGHT / 2, HEIGHT].map((y) => svg("line", { x1: 0, x2: WIDTH, y1: y, y2: y }));
  const legend = series.map(({ name, points }, index) =>
    h("span", { class: `legend series-${index}` }, name, " ", h("b", {}, format(points.at(-1)?.[1]))),
  );
  const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  return h(
    "section",
    { class: "card chart" },
    h("header", {}, h("h2", {}, title), h("div", { class: "legends" }, legend)),
    h(
      "div",
      { class: "plot", role: "img", "aria-label": `${title}, at most ${format(peak)} lately` },
      h("div", { class: "y-axis" }, ...[top, top / 2, 0].map((value) => h("span", {}, format(value)))),
      svg("svg", frame, rules, lines),
      h("div", { class: "x-axis" }, h("span", {}, `${span / 60_000} min ago`), h("span", {}, "now")),
    ),
  );
}
