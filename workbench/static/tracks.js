// What a row of the timeline can show. A track has a title, a height, `paint` and the value `at` a frame.
import { INK } from "./canvas.js";
import { value } from "./format.js";

const TRUTHS = new Map([
  ["true", "#4cc38a"],
  ["false", "#e5604d"],
]);
const hues = new Map();

/** The colour of a label's value. It stays the same for as long as the page is open. */
export function colourOf(label) {
  if (!hues.has(label)) hues.set(label, (210 + 137.5 * hues.size) % 360);
  return TRUTHS.get(label) ?? `hsl(${hues.get(label)} 62% 64%)`;
}

/** Runs of [start, end, value] as a coloured bar. */
export function bar(title, runs, { height = 20, colour = colourOf } = {}) {
  function paint(context, x) {
    for (const [start, end, label] of runs) {
      const [left, width] = [x(start), x(end + 1) - x(start)];
      context.fillStyle = colour(label);
      context.fillRect(left, 0, Math.max(width, 2), height);
      context.fillStyle = INK.well;
      if (width > 7 * label.length + 8) context.fillText(label, Math.max(left, 0) + 4, height / 2 + 1);
    }
  }
  return { title, height, paint, at: (frame) => runs.find(([start, end]) => start <= frame && frame <= end)?.[2] };
}

/** One number for each frame. A column of pixels spans all the values of its frames, so no spike is lost. */
export function plot(title, values, { height = 38, colour = INK.accent } = {}) {
  const [low, high] = extremes(values, 0, values.length);
  const y = (number) => height - 4 - ((number - low) / (high - low || 1)) * (height - 7);
  function paint(context, x, first, frames, width) {
    context.fillStyle = colour;
    for (let column = 0; column < width; column++) {
      const [from, to] = [column - 1, column].map((edge) => first + Math.floor(((edge + 1) * frames) / width));
      const [least, most] = extremes(values, Math.max(from, 0), Math.min(to + 1, values.length));
      context.fillRect(column, y(most), 1, y(least) - y(most) + 1.5);
    }
    if (height < 30) return;
    Object.assign(context, { fillStyle: INK.dim, textAlign: "right" });
    context.fillText(`${value(low)} to ${value(high)}`, width - 4, values.at(-1) > (low + high) / 2 ? height - 7 : 8);
  }
  return { title, height, paint, at: (frame) => values[frame] };
}

/** A feature as the server gives it. */
export function featureTrack(title, { numbers, runs }) {
  if (!numbers) return bar(title, runs);
  const values = new Float64Array(runs.at(-1)[1] + 1);
  for (const [start, end, number] of runs) values.fill(number, start, end + 1);
  return plot(title, values);
}

function extremes(values, from, to) {
  let [low, high] = [Infinity, -Infinity];
  for (let at = from; at < to; at++) {
    if (values[at] < low) low = values[at];
    if (values[at] > high) high = values[at];
  }
  return [low, high];
}
