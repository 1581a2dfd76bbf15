// The readings that this page has taken, for its charts. The broker keeps none.

import { LONGEST_SPAN_MS } from "./widgets/chart.js";

/** @import { Status } from "spinetail-api" */
/** @import { Series } from "./widgets/chart.js" */

/** Over a shorter time, one message would show as a burst. */
const LEAST_STEP_MS = 500;

/** @type {{ time: number, status: Status }[]} */
let readings = [];

/** @param {Status} status */
export function record(status) {
  const time = Date.now();
  readings = readings.filter((old) => time - old.time <= LONGEST_SPAN_MS && old.time < time);
  if (time - (readings.at(-1)?.time ?? 0) >= LEAST_STEP_MS) readings.push({ time, status });
}

/**
 * @param {string} name
 * @param {(status: Status) => number} read
 * @returns {Series}
 */
export function level(name, read) {
  return { name, points: readings.map(({ time, status }) => [time, read(status)]) };
}

/**
 * How fast a total grows, per second. A restart of the broker, which resets the totals, gives no point.
 * @param {string} name
 * @param {(status: Status) => number} read
 * @returns {Series}
 */
export function growth(name, read) {
  /** @type {Series["points"]} */
  const points = [];
  for (const [index, { time, status }] of readings.entries()) {
    const before = readings[index - 1]?.status;
    if (!before || before.uptime_ms >= status.uptime_ms || read(before) > read(status)) continue;
    points.push([time, (1000 * (read(status) - read(before))) / (status.uptime_ms - before.uptime_ms)]);
  }
  return { name, points };
}
