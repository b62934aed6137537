// Small charts as SVG.
import { h, hint, svg } from "./dom.js";
import { count, percent, value } from "./format.js";

const [WIDTH, LEFT, BOTTOM, TOP] = [400, 46, 18, 8];
const MOST_MARKS = 400;

function frame(label, [width, height], low, high, [first, last], marks) {
  const text = (x, y, anchor, content) => svg("text", { x, y, "text-anchor": anchor }, content);
  const y = (number) => TOP + ((high - number) / (high - low || 1)) * (height - TOP - BOTTOM);
  const rule = (number) => [
    svg("line", { x1: LEFT, x2: width, y1: y(number), y2: y(number), class: "rule" }),
    text(LEFT - 5, y(number) + 4, "end", value(number)),
  ];
  const ends = [text(LEFT, height - 3, "start", first), text(width, height - 3, "end", last)];
  const attributes = {
    class: "chart",
    viewBox: `0 0 ${width} ${height}`,
    style: `max-width:${width}px`,
    role: "img",
    "aria-label": label,
  };
  return svg("svg", attributes, rule(low), rule(high), ends, marks(y));
}

function reach(numbers) {
  const [low, high] = [Math.min, Math.max].map((pick) => numbers.reduce((best, number) => pick(best, number), 0));
  return [low, high === low ? low + 1 : high];
}

/** Each bar is { height, title } and may have an `href`, be `chosen`, or have an `interval` [low, high]. */
export function columns(label, bars, ends, height = 110) {
  const step = (WIDTH - LEFT) / Math.max(bars.length, 8);
  const draw = (y) => (bar, n) => {
    const [x, top] = [LEFT + (n + 0.1) * step, Math.min(y(bar.height), y(0) - 1)];
    const box = { x, y: top, width: 0.8 * step, height: Math.max(Math.abs(y(bar.height) - y(0)), 1) };
    const [middle, [y1, y2]] = [x + 0.4 * step, (bar.interval ?? []).map(y)];
    const whisker = bar.interval && svg("line", { x1: middle, x2: middle, y1, y2, class: "whisker" });
    const column = svg("rect", { ...box, class: bar.chosen ? "chosen" : null });
    return svg("a", { href: bar.href }, svg("title", {}, bar.title), column, whisker);
  };
  const [low, high] = reach(bars.flatMap((bar) => [bar.height, ...(bar.interval ?? [])]));
  return frame(label, [WIDTH, height], low, high, bars.length < 8 ? [ends[0], ""] : ends, (y) => bars.map(draw(y)));
}

/** Scores against the frames played, and their running mean. */
export function learningCurve({ frames, scores }) {
  const size = [900, 280];
  const x = (n) => LEFT + (frames[n] / frames.at(-1)) * (size[0] - LEFT - 2);
  const span = Math.max(Math.round(scores.length / 10), 3);
  const mean = (n) => scores.slice(Math.max(n + 1 - span, 0), n + 1).reduce((a, b) => a + b) / Math.min(span, n + 1);
  const shown = [...scores.keys()].filter((n) => n % Math.ceil(scores.length / MOST_MARKS) === 0);
  return frame("Learning curve", size, ...reach(scores), ["0", count(frames.at(-1), "frame")], (y) => [
    shown.map((n) => svg("circle", { cx: x(n), cy: y(scores[n]), r: 2.5 })),
    svg("polyline", { points: shown.map((n) => `${x(n)},${y(mean(n))}`).join(" ") }),
  ]);
}

/** A bar for each episode near the `chosen` one. */
export function scoreChart(episodes, href, chosen = null) {
  const first = Math.max((chosen ?? 0) - MOST_MARKS / 2, 0);
  const bars = episodes.slice(first, first + MOST_MARKS).map(({ score }, offset) => {
    const n = first + offset;
    return { height: score, title: `Episode ${n}: ${value(score)}`, href: href(n), chosen: n === chosen };
  });
  return columns("Scores", bars, [`episode ${first}`, String(first + bars.length - 1)]);
}

/** The share of each action that occurs, commonest first. */
export function actionChart(names, frames) {
  const [total, most] = [frames.reduce((a, b) => a + b, 0), Math.max(...frames)];
  const used = [...frames.keys()].filter((id) => frames[id]).sort((one, other) => frames[other] - frames[one]);
  const line = (id) => [
    h("span", {}, names[id]),
    h("div", {}, h("i", { style: `width:${(100 * frames[id]) / most}%` })),
    h("span", {}, percent(frames[id] / total)),
  ];
  return total ? h("div", { class: "shares" }, used.map(line)) : hint("No frame was played.");
}
