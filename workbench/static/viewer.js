// One recorded episode: its screen, RAM and timeline. The views Inspect, Label, Find and Learn are built on it.
import { go, link, params, remember } from "./address.js";
import { bytes, coalesced, get } from "./api.js";
import { button, checkbox, empty, field, fill, h, isTaken, select } from "./dom.js";
import { count, value } from "./format.js";
import { RamGrid } from "./ram.js";
import { Screen } from "./screen.js";
import { Timeline } from "./timeline.js";
import { bar, plot } from "./tracks.js";

const ZOOMS = [
  [Infinity, "whole episode"],
  [3600, "one minute"],
  [600, "ten seconds"],
  [120, "two seconds"],
];
const JUMPS = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -10, ArrowUp: 10, PageDown: -60, PageUp: 60 };
const MOST_LISTED_EPISODES = 2000;

/** The viewer of the address's episode; null, with a word on what to do, if the store has no dataset. */
export async function openViewer(root, catalogue) {
  const datasets = catalogue.named.filter((row) => row.kind === "dataset");
  const name = params.dataset ?? (datasets.find((row) => !row.name.endsWith("-episodes")) ?? datasets[0])?.name;
  if (!name) {
    const why = "This view works on recorded play, and the store has none.";
    fill(root, empty("No recording yet", why, h("a", { class: "primary", href: link("play") }, "Play a game")));
    return null;
  }
  fill(root, empty("", "Opening the episode…"));
  const dataset = await get("dataset", { ref: name });
  const place = { dataset: dataset.ref, episode: Number(params.episode ?? 0) };
  const episode = await get("episode", place);
  const viewer = new Viewer(catalogue, dataset, place, episode, await bytes("ram", place));
  viewer.toolbar.prepend(...pickers(datasets, name, dataset, place.episode));
  fill(root, viewer.element);
  remember({ dataset: name });
  viewer.seek(Number(params.frame) || 0);
  return viewer;
}

function pickers(datasets, name, dataset, episode) {
  const pickDataset = (chosen) => {
    const sameGame = datasets.find((row) => row.name === chosen)?.summary.game === dataset.game;
    const kept = sameGame ? {} : { labels: null, plot: null, features: null, feature: null };
    go({ dataset: chosen, episode: null, frame: null, ...kept });
  };
  const listed = dataset.episodes.map((row, n) => [
    n,
    `${n}: score ${value(row.score)}, ${count(row.frames, "frame")}`,
  ]);
  const near = listed.filter(([n]) => Math.abs(n - episode) <= MOST_LISTED_EPISODES / 2);
  return [
    field("Dataset", select([...new Set([name, ...datasets.map((row) => row.name)])], name, pickDataset)),
    field(
      "Episode",
      select(near, episode, (chosen) => go({ episode: chosen, frame: null })),
    ),
  ];
}

class Viewer extends EventTarget {
  frame = 0;
  anchor = null; // where a selected range starts
  #playing = null;
  #wanted = null; // the formula that was last asked for

  constructor(catalogue, dataset, place, episode, ram) {
    super();
    Object.assign(this, { catalogue, dataset, place, episode, ram });
    this.frames = Math.max(episode.action.length, 1);
    this.screen = new Screen();
    this.screen.tune(episode.palette);
    this.grid = new RamGrid((address) => this.plot(`ram[${address}]`));
    this.timeline = new Timeline(this.frames, (frame, extending) => this.seek(frame, extending));
    const blend = checkbox("Blend with the frame before", Boolean(params.blend), (on) => {
      remember({ blend: on ? 1 : null });
      this.#paint();
    });
    this.toolbar = h("div", { class: "toolbar" }, blend);
    this.side = h("div", { class: "side" });
    const stage = h("div", { class: "stage" }, this.screen.element, this.grid.element, this.side);
    this.element = h("div", { class: "desk" }, this.toolbar, stage, this.#transport(), this.timeline.element);
    this.timeline.set("5 reward", plot("reward", episode.reward, { height: 20, colour: "#ffd166" }));
    if (episode.marks.length) this.timeline.set("6 marks", marksTrack(episode.marks, this.frames));
    if (params.plot) this.plot(params.plot);
    addEventListener("keydown", (event) => isTaken(event) || this.#press(event));
  }

  #transport() {
    const step = (text, by, title) => button(text, () => this.seek(this.frame + by), { title, "aria-label": title });
    this.playButton = button("Play", () => this.#toggle(), { title: "Space", class: "steady" });
    this.frameBox = h("input", { type: "number", min: 0, max: this.frames - 1, class: "short" });
    this.frameBox.addEventListener("change", () => this.seek(Number(this.frameBox.value)));
    this.frameBox.addEventListener("keydown", (event) => event.key === "Enter" && this.frameBox.blur());
    this.readout = h("output", { class: "readout" });
    return h(
      "div",
      { class: "toolbar" },
      [this.playButton, step("‹", -1, "One frame back (←)"), step("›", 1, "One frame on (→)")],
      [field("Frame", this.frameBox), h("span", { class: "hint" }, `of ${value(this.frames)}`), this.readout],
      field(
        "Timeline",
        select(ZOOMS, Infinity, (frames) => this.timeline.zoom(Number(frames))),
      ),
    );
  }

  /** The first and last frame of the selection, which is the cursor's frame alone without an anchor. */
  get selection() {
    return [this.frame, this.anchor ?? this.frame].sort((one, other) => one - other);
  }

  setAnchor(frame) {
    this.anchor = frame;
    this.seek(this.frame);
  }

  seek(frame, extending = false) {
    if (extending) this.anchor ??= this.frame;
    this.frame = frame = Math.min(Math.max(Math.round(frame), 0), this.frames - 1);
    this.frameBox.value = frame;
    this.timeline.point(frame, this.anchor);
    const row = (at) => this.ram.subarray(128 * at, 128 * at + 128);
    this.grid.draw(row(frame), row(Math.max(frame - 1, 0)));
    this.#describe(frame);
    this.#paint();
    remember({ frame });
    this.dispatchEvent(new Event("seek"));
  }

  #describe(frame) {
    const { action, executed, reward, lives } = this.episode;
    const [chosen, done] = [action, executed].map((column) => this.catalogue.actions[column[frame]]);
    const score = reward.reduce((sum, points, at) => (at < frame ? sum + points : sum), 0);
    const fact = (title, text) => h("span", {}, `${title} `, h("b", {}, value(text)));
    const facts = [fact("score", score), fact("lives", lives[Math.max(frame - 1, 0)]), fact("action", chosen)];
    fill(this.readout, facts, chosen !== done && fact("stuck on", done));
  }

  #paint = coalesced(async () => {
    const frame = this.frame;
    const both = await bytes("screens", { ...this.place, frame });
    this.screen.draw(both.subarray(0, both.length / 2), params.blend ? both.subarray(both.length / 2) : null);
    this.screen.canvas.dataset.frame = frame;
  });

  /** A formula's value on each frame. */
  async valuesOf(formula) {
    const byte = byteIn(formula);
    if (byte === null) return get("formula", { ...this.place, formula });
    return Array.from({ length: this.frames }, (_, frame) => this.ram[128 * frame + byte]);
  }

  /** Plot a byte or a formula over time, and frame `address` in the grid. */
  async plot(formula, address = byteIn(formula)) {
    this.#wanted = formula;
    const values = await this.valuesOf(formula);
    if (this.#wanted !== formula) return;
    this.timeline.set("3 plot", plot(formula, values));
    this.grid.chosen = address;
    this.grid.draw();
    remember({ plot: formula });
  }

  #toggle() {
    this.#playing = this.#playing ? null : {};
    this.playButton.textContent = this.#playing ? "Pause" : "Play";
    const run = this.#playing;
    let [last, owed] = [performance.now(), 0];
    const tick = (now) => {
      if (this.#playing !== run) return;
      [last, owed] = [now, owed + Math.min(Math.max(now - last, 0), 250) * 0.06];
      this.seek(this.frame + Math.floor(owed));
      owed %= 1;
      if (this.frame === this.frames - 1) this.#toggle();
      else requestAnimationFrame(tick);
    };
    if (run) requestAnimationFrame(tick);
  }

  #press(event) {
    const jump = { ...JUMPS, Home: -Infinity, End: Infinity }[event.key];
    if (jump) this.seek(this.frame + jump, event.shiftKey);
    else if (event.key === " ") this.#toggle();
    else return;
    event.preventDefault();
  }
}

/** The address, if a formula is one byte as it is. */
function byteIn(formula) {
  const byte = Number(/^ram\[(\d+)\]$/.exec(formula)?.[1]);
  return byte < 128 ? byte : null;
}

function marksTrack(marks, frames) {
  const changes = marks.filter(([, kind]) => kind !== "rewind");
  const holders = changes.map(([frame, kind], n) => [frame, (changes[n + 1]?.[0] ?? frames) - 1, kind]);
  const rewinds = marks.filter(([, kind]) => kind === "rewind").map(([frame]) => [frame, frame, "rewind"]);
  const colour = (kind) => (kind === "agent" ? "#8793a1" : "#ff8ad8");
  return bar("marks", [...holders.filter(([, , kind]) => kind === "agent"), ...rewinds], { height: 16, colour });
}
