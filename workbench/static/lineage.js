// A lineage graph. Each artefact stands to the right of all that it was made from.
import { link } from "./address.js";
import { h, svg } from "./dom.js";

const BOX = { width: 208, height: 38 };
const [COLUMN, ROW] = [BOX.width + 32, BOX.height + 12];
const LONGEST_NAME = 29;

/** The first row is the artefact that is shown. */
export function lineageGraph(rows) {
  const nodes = new Map(rows.map((row) => [row.ref, { ...row }]));
  const sources = (node) =>
    Object.values(node.inputs)
      .map((ref) => nodes.get(ref))
      .filter(Boolean);
  const depth = (node) => (node.depth ??= Math.max(-1, ...sources(node).map(depth)) + 1);
  const filled = [];
  for (const node of nodes.values()) {
    filled[depth(node)] = (filled[depth(node)] ?? 0) + 1;
    Object.assign(node, { x: 2 + node.depth * COLUMN, y: 2 + (filled[node.depth] - 1) * ROW });
  }
  const floor = Math.max(...filled) * ROW;
  const edges = [...nodes.values()].flatMap((node) => sources(node).map((source) => edge(source, node, floor)));
  const boxes = [...nodes.values()].map((node, n) => box(node, n === 0));
  const [width, height] = [filled.length * COLUMN - 28, floor + 2 * filled.length];
  const size = { viewBox: `0 0 ${width} ${height}`, style: `max-width:${width}px;min-width:${0.8 * width}px` };
  return h("div", { class: "lineage" }, svg("svg", { ...size, role: "img", "aria-label": "Lineage" }, edges, boxes));
}

/** An edge that skips a column goes round below the boxes, so that it does not seem to pass through one. */
function edge(from, to, floor) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  const bend = (xa, ya, xb, yb) => `C${(xa + xb) / 2} ${ya} ${(xa + xb) / 2} ${yb} ${xb} ${yb}`;
  const [gap, low] = [COLUMN - BOX.width, floor + 2 * from.depth];
  const around = `${bend(x1, y1, x1 + gap, low)} H${x2 - gap} ${bend(x2 - gap, low, x2, y2)}`;
  return svg("path", { d: `M${x1} ${y1} ${to.depth - from.depth > 1 ? around : bend(x1, y1, x2, y2)}` });
}

function box({ x, y, ref, names, kind }, isShown) {
  const name = names.at(-1) ?? ref;
  return svg(
    "a",
    { href: link("artefact", { ref: name }), class: isShown ? "shown" : null },
    svg("title", {}, name),
    svg("rect", { x, y, ...BOX, rx: 5 }),
    svg("text", { x: x + 8, y: y + 16 }, name.length > LONGEST_NAME ? `…${name.slice(1 - LONGEST_NAME)}` : name),
    svg("text", { x: x + 8, y: y + 31, class: "kind" }, kind),
  );
}
