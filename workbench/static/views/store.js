// Store: every artefact, newest first.
import { link, params, remember } from "../address.js";
import { coalesced, get } from "../api.js";
import { button, checkbox, empty, fill, h, hint, row, table } from "../dom.js";
import { count, size, value, when, words } from "../format.js";

const PAGE = 100;
const GIST = [
  "player",
  "model",
  "method",
  "episodes",
  "frames",
  "labelled",
  "classes",
  "leaves",
  "features",
  "mean",
  "f1",
];

export async function show(root) {
  const [kinds, list] = [row(), h("div", { class: "stack" })];
  const change = (changes) => {
    remember({ start: null, ...changes });
    refresh();
  };
  async function load() {
    const found = await get("artefacts", {
      kind: params.kind,
      text: params.text,
      old: params.old,
      start: params.start,
    });
    const choice = (kind, text) =>
      button(text, () => change({ kind }), { "aria-pressed": String((params.kind ?? null) === kind) });
    const counted = Object.entries(found.kinds).sort();
    fill(
      kinds,
      choice(null, "all"),
      counted.map(([kind, n]) => choice(kind, [kind, h("small", {}, value(n))])),
    );
    fill(list, found.matches ? listing(found, change) : hint("Nothing matches."));
    return found;
  }
  const refresh = coalesced(load);
  if (!(await load()).stored) {
    const play = h("a", { class: "primary", href: link("play") }, "Play a game");
    return fill(
      root,
      empty("The store is empty", "Recordings, labels, features and agents will be listed here.", play),
    );
  }
  const search = h("input", {
    type: "search",
    placeholder: "Name, game or ref",
    "aria-label": "Search",
    value: params.text,
  });
  search.addEventListener("input", () => change({ text: search.value }));
  const old = checkbox("Earlier versions", Boolean(params.old), (on) => change({ old: on ? 1 : null }));
  fill(root, h("div", { class: "desk" }, h("div", { class: "toolbar" }, search, kinds, old), list));
  addEventListener("jobdone", refresh);
}

function listing({ rows, matches }, change) {
  const gist = (summary) => GIST.filter((fact) => fact in summary).map((fact) => `${fact} ${value(summary[fact])}`);
  const line = ({ ref, names, kind, summary, created, size: bytes }) => [
    h("a", { href: link("artefact", { ref: names.at(-1) ?? ref }) }, names.join(", ") || ref),
    kind,
    words(summary.game ?? ""),
    h("span", { class: "hint" }, gist(summary).join(" · ")),
    size(bytes),
    when(created),
  ];
  const start = Number(params.start ?? 0);
  const turn = (text, to) => button(text, () => change({ start: to }), { disabled: to < 0 || to >= matches });
  const place = hint(
    matches > PAGE
      ? `${value(start + 1)}–${value(start + rows.length)} of ${value(matches)}`
      : count(matches, "artefact"),
  );
  const pager = row(matches > PAGE && [turn("Newer", start - PAGE), turn("Older", start + PAGE)], place);
  return [h("div", { class: "card" }, table(["name", "kind", "game", "", "size", "made"], rows.map(line))), pager];
}
