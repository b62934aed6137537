// Find: the bytes behind a feature's labels, or behind a sprite.
import { link, params } from "../address.js";
import { coalesced, get } from "../api.js";
import { INK } from "../canvas.js";
import { button, card, field, fill, h, hint, row, select, table } from "../dom.js";
import { percent, value } from "../format.js";
import { runFlow } from "../jobs.js";
import { Labeller } from "../labeller.js";
import { WIDTH } from "../screen.js";
import { plot } from "../tracks.js";
import { openViewer } from "../viewer.js";

const SPRITE = { width: 10, height: 12 }; // the region around a click, in the game's pixels
const MOST_BEHIND = 8;
const RUNNERS_UP = 2; // that are plotted unasked

export async function show(root, catalogue) {
  const viewer = await openViewer(root, catalogue);
  if (!viewer) return;
  const labeller = new Labeller(viewer);
  const [candidates, shading] = [h("div", { class: "stack", id: "candidates" }), h("div")];
  const relevance = shader(viewer, labeller, shading);
  const rank = coalesced(async () => {
    await relevance();
    await listCandidates(viewer, labeller, candidates);
  });
  labeller.addEventListener("change", rank);
  viewer.toolbar.lastChild.before(shading);
  const title = labeller.name ? `Bytes behind ${labeller.name}` : "Bytes behind a feature";
  fill(viewer.side, card(title, labeller.element, candidates), prober(viewer));
  await labeller.refresh();
}

function shader(viewer, labeller, control) {
  let chosen = "";
  async function shade() {
    const values = labeller.labels.values.map(([label]) => label);
    if (!values.includes(chosen)) chosen = "";
    const pick = (label) => {
      chosen = label;
      shade();
    };
    fill(control, values.length > 0 && field("Shade for", select([["", "all values"], ...values], chosen, pick)));
    viewer.grid.relevance = values.length
      ? await get("relevance", { labels: labeller.labels.ref, value: chosen })
      : null;
    viewer.grid.draw();
  }
  return shade;
}

async function listCandidates(viewer, labeller, element) {
  const { ref, values, dataset, feature } = labeller.labels;
  if (values.length < 2) {
    for (let rank = 0; rank < RUNNERS_UP; rank++) viewer.timeline.set(`4 candidate ${rank}`, null);
    return fill(element, hint("Label frames with two or more values to rank the bytes."));
  }
  if (!element.querySelector("table")) fill(element, hint("Ranking the bytes…"));
  const found = await get("find", { labels: ref }).catch((error) => ({ candidates: [], error: error.message }));
  if (!found.candidates.length)
    return fill(element, hint(found.error ?? "No byte differs between the labelled frames."));
  const line = ({ address, formula, confidence, agreement }) => [
    address,
    button(formula, () => viewer.plot(formula, address), { class: "formula", title: `Plot ${formula}` }),
    percent(confidence),
    percent(agreement),
    button("Keep", () => keep(viewer, feature, formula), { title: `Make it the feature ${feature}` }),
  ];
  const place = ({ episode, frame }) => {
    if (dataset === viewer.place.dataset && episode === viewer.place.episode) {
      return button(value(frame), () => viewer.seek(frame));
    }
    return h("a", { href: link("find", { ...params, dataset, episode, frame }) }, `${episode}:${frame}`);
  };
  fill(
    element,
    table(["byte", "read as", "likely", "fits", ""], found.candidates.map(line)),
    found.unexplained > 0.5 && hint(`No byte fits well yet. Label more frames, or train a classifier under Learn.`),
    found.label_next.length > 0 && row(hint("Label next"), found.label_next.slice(0, 4).map(place)),
  );
  const [best, ...others] = found.candidates;
  await viewer.plot(best.formula, best.address);
  for (const [rank, { formula }] of others.slice(0, RUNNERS_UP).entries()) {
    viewer.timeline.set(`4 candidate ${rank}`, plot(formula, await viewer.valuesOf(formula), { colour: INK.dim }));
  }
}

function keep(viewer, feature, formula) {
  const { game } = viewer.dataset;
  return runFlow(`Keeping ${feature}`, "define_world", [`${game}-features`], { game, add: { [feature]: formula } });
}

function prober(viewer) {
  const help = () => hint("Click a sprite on the screen to see which bytes change it.");
  const result = h("div", { class: "stack", id: "behind" }, help());
  const { screen } = viewer;
  screen.canvas.classList.add("aimed");
  viewer.addEventListener("seek", () => screen.outline(null));
  screen.canvas.addEventListener("click", async (event) => {
    const [x, y] = screen.pixelAt(event);
    const start = (centre, size, limit) => Math.min(Math.max(centre - size / 2, 0), limit - size);
    const region = { x: start(x, SPRITE.width, WIDTH), y: start(y, SPRITE.height, screen.canvas.height), ...SPRITE };
    screen.outline(region);
    fill(result, hint("Changing each byte in turn…"));
    try {
      fill(result, behind(viewer, await get("probe", { ...viewer.place, frame: viewer.frame, ...region })));
    } catch (error) {
      fill(result, hint(error.message));
    }
    result.scrollIntoView({ block: "nearest" });
  });
  return card("Bytes behind a sprite", result);
}

function behind(viewer, effects) {
  if (!effects.length) return hint("No byte changes those pixels at this frame.");
  let formula = null;
  const pick = (address) => viewer.plot((formula = `ram[${address}]`));
  const chip = ({ address, role, share }) =>
    button([`ram[${address}]`, h("small", {}, percent(share))], () => pick(address), { class: "chip", title: role });
  pick(effects[0].address);
  const name = h("input", { placeholder: "player_x", "aria-label": "Feature name", class: "medium" });
  const save = button("Keep the plotted byte", () => keep(viewer, name.value.trim(), formula));
  return [row(effects.slice(0, MOST_BEHIND).map(chip)), row(name, save)];
}
