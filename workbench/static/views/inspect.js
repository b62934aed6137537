// Inspect: scrub through an episode, and plot any byte, formula or feature over time.
import { link, params, remember } from "../address.js";
import { get } from "../api.js";
import { actionChart, scoreChart } from "../charts.js";
import { card, field, fill, form, h, hint, row, select } from "../dom.js";
import { featureTrack } from "../tracks.js";
import { openViewer } from "../viewer.js";

export async function show(root, catalogue) {
  const viewer = await openViewer(root, catalogue);
  if (!viewer) return;
  const frames = catalogue.actions.map(() => 0);
  for (const action of viewer.episode.action) frames[action] += 1;
  const href = (episode) => link("inspect", { ...params, episode, frame: null });
  viewer.toolbar.append(
    h("a", { class: "last", href: link("artefact", { ref: params.dataset }) }, "Versions and lineage"),
  );
  fill(
    viewer.side,
    plotter(viewer),
    card("Scores", scoreChart(viewer.dataset.episodes, href, viewer.place.episode)),
    card("Actions in this episode", actionChart(catalogue.actions, frames)),
  );
}

function plotter(viewer) {
  const { catalogue, dataset } = viewer;
  const formula = h("input", {
    placeholder: "ram[28] - ram[26]",
    "aria-label": "Formula",
    required: true,
    class: "grow",
  });
  const reads = (found) => ["feature", "world"].includes(found.kind) && found.summary.game === dataset.game;
  const shipped = catalogue.shipped.includes(dataset.game) ? ["manual", "learned"] : [];
  const sets = [...catalogue.named.filter(reads).map((found) => found.name), ...shipped];
  const names = h("span");

  async function pickSet(features) {
    fill(names, features && "…");
    const found = features ? await get("features", { features, ...viewer.place }) : {};
    const pick = (feature) => {
      viewer.timeline.set("4 feature", feature && featureTrack(feature, found[feature]));
      remember({ features, feature });
    };
    const first = Object.hasOwn(found, params.feature) ? params.feature : Object.keys(found)[0];
    fill(names, first && field("Feature", select(Object.keys(found), first, pick)));
    pick(first);
  }

  if (params.features) pickSet(params.features);
  return card(
    "Plot over time",
    hint("Click a byte in the grid, or give a formula."),
    form(() => viewer.plot(formula.value.trim()), formula, h("button", {}, "Plot")),
    sets.length > 0 && row(field("Features", select([["", "none"], ...sets], params.features ?? "", pickSet)), names),
  );
}
