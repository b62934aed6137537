// Label: say what a feature's value is on frames and ranges.
import { button, card, fill, h, hint, key } from "../dom.js";
import { count } from "../format.js";
import { Labeller } from "../labeller.js";
import { colourOf } from "../tracks.js";
import { openViewer } from "../viewer.js";

const KEYS = [
  [["←", "→"], "one frame; ↑ ↓ ten; Space plays"],
  [["["], "start a range here; or move with Shift"],
  [["Y", "N"], "label true or false"],
  [["0", "…", "9"], "type a number, or pick a class"],
  [["V"], "type any value, then Enter"],
  [["Del", "Z"], "remove labels; undo"],
];
const MOST_VALUES = 60;

export async function show(root, catalogue) {
  const viewer = await openViewer(root, catalogue);
  if (!viewer) return;
  const labeller = new Labeller(viewer);
  const values = h("div", { class: "row" });
  labeller.addEventListener("change", () => fill(values, chips(labeller)));
  const keys = KEYS.map(([names, meaning]) => [h("dt", {}, names.map(key)), h("dd", {}, meaning)]);
  fill(viewer.side, card(labeller.name ?? "Labels", labeller.element, values), card("Keys", h("dl", {}, keys)));
  await labeller.refresh();
}

function chips(labeller) {
  const { values, type } = labeller.labels;
  if (!values.length) return hint("No labels yet. Go to a frame whose value you can see, and give it.");
  return values.slice(0, MOST_VALUES).map(([label, frames]) => {
    const digit = labeller.classes.indexOf(label) + 1;
    const swatch = h("i", { style: `background:${colourOf(label)}` });
    const parts = [swatch, label, h("small", {}, count(frames, "frame")), type === "class" && digit < 10 && key(digit)];
    return button(parts, () => labeller.mark(label), { class: "chip", title: "Give the selected frames this value" });
  });
}
