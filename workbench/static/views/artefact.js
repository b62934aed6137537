// One artefact: its facts, its versions and its lineage.
import { link, params } from "../address.js";
import { get } from "../api.js";
import { actionChart, scoreChart } from "../charts.js";
import { card, fill, h, hint, table } from "../dom.js";
import { count, facts, size, value, when, words } from "../format.js";
import { lineageGraph } from "../lineage.js";

const MOST_ROWS = 500;

export async function show(root, catalogue) {
  if (!params.ref) return location.replace(link("store"));
  const found = await get("artefact", { ref: params.ref });
  const { kind, names, ref, summary, recipe, files, versions } = found;
  const about = hint(`${kind} · ${ref} · ${size(found.size)} · ${when(found.created)}`);
  const head = h(
    "div",
    { class: "toolbar" },
    h("h1", {}, names.at(-1) ?? ref),
    about,
    h("span", { class: "last" }),
    uses(found),
  );
  const line = (version) => [
    h("a", { href: link("artefact", { ref: version.name }) }, `version ${version.name.split("@")[1]}`),
    when(version.created),
  ];
  const newest = versions.slice(-MOST_ROWS).reverse();
  const current = (n) => ({ "aria-current": newest[n].ref === ref ? "true" : null });
  const settings = Object.fromEntries(Object.entries(recipe).filter(([, setting]) => setting !== null));
  const cards = h(
    "div",
    { class: "cards" },
    card("Summary", facts(summary)),
    ["dataset", "evaluation"].includes(kind) && (await datasetCards(ref, catalogue)),
    versions.length > 0 && card(count(versions.length, "version"), table(["", "made"], newest.map(line), current)),
    Object.keys(settings).length > 0 && card("Recipe", facts(settings)),
    Object.keys(files).length > 0 &&
      card("Files", facts(Object.fromEntries(Object.entries(files).slice(0, MOST_ROWS)))),
  );
  fill(root, h("div", { class: "desk" }, head, card("Lineage", lineageGraph(found.graph)), cards));
}

/** Links to the views that work on it. */
function uses({ kind, names, ref, summary, recipe, inputs }) {
  const name = names.length ? params.ref : ref;
  const labelled = { dataset: inputs.dataset?.slice(0, ref.length), labels: recipe.labels };
  const views = {
    dataset: { inspect: { dataset: name }, label: { dataset: name } },
    evaluation: { inspect: { dataset: name } },
    labels: { label: labelled, find: labelled, learn: labelled },
    agent: { play: { game: summary.game, agent: name }, agents: { agent: name } },
  };
  const texts = { inspect: "Inspect", label: "Label", find: "Find", learn: "Learn", play: "Watch", agents: "Evaluate" };
  return Object.entries(views[kind] ?? {}).map(([view, values]) =>
    h("a", { class: "primary", href: link(view, values) }, texts[view]),
  );
}

async function datasetCards(ref, catalogue) {
  const [{ episodes }, actions] = await Promise.all([get("dataset", { ref }), get("actions", { dataset: ref })]);
  const href = (episode) => link("inspect", { dataset: params.ref, episode });
  const line = (row, n) => [
    h("a", { href: href(n) }, `episode ${n}`),
    value(row.score),
    value(row.frames),
    words(row.end),
  ];
  const part = actions.episodes < episodes.length ? ` in the first ${actions.episodes} episodes` : "";
  const listed = table(["", "score", "frames", "end"], episodes.slice(0, MOST_ROWS).map(line));
  return [
    card(count(episodes.length, "episode"), scoreChart(episodes, href), listed),
    card(`Actions${part}`, actionChart(catalogue.actions, actions.frames)),
  ];
}
