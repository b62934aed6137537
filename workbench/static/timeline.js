// Tracks on one axis of frames, under one cursor. Dragging scrubs; with Shift it selects a range.
import { freshContext } from "./canvas.js";
import { fill, h } from "./dom.js";
import { value } from "./format.js";

export class Timeline {
  #tracks = new Map(); // by key; they are shown in the order of their keys
  #first = 0;
  #frame = 0;
  #anchor = null;

  /** `onseek(frame, extending)` is called as the pointer drags. */
  constructor(frames, onseek) {
    this.frames = this.shown = frames;
    this.titles = h("div", { class: "titles" });
    this.canvases = h("div");
    this.cursor = h("div", { class: "cursor" });
    this.range = h("div", { class: "range", hidden: true });
    this.lanes = h("div", { class: "lanes" }, this.canvases, this.range, this.cursor);
    this.element = h("div", { class: "timeline" }, this.titles, this.lanes);
    const seek = (event) => {
      const box = this.lanes.getBoundingClientRect();
      const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 0.999999);
      onseek(this.#first + Math.floor(share * this.shown), event.shiftKey);
    };
    this.lanes.addEventListener("pointerdown", (event) => {
      this.lanes.setPointerCapture(event.pointerId);
      seek(event);
    });
    this.lanes.addEventListener("pointermove", (event) => this.lanes.hasPointerCapture(event.pointerId) && seek(event));
    new ResizeObserver(() => this.#paint()).observe(this.lanes);
  }

  /** Show a track, or with null take it away. */
  set(key, track) {
    if (track) this.#tracks.set(key, { ...track, canvas: h("canvas"), reading: h("b") });
    else this.#tracks.delete(key);
    const tracks = [...this.#tracks.keys()].sort().map((sorted) => this.#tracks.get(sorted));
    for (const { canvas, height } of tracks) canvas.style.height = `${height}px`;
    const title = (t) => h("div", { style: `height:${t.height}px`, title: t.title }, h("span", {}, t.title), t.reading);
    fill(this.titles, tracks.map(title));
    fill(
      this.canvases,
      tracks.map((shown) => shown.canvas),
    );
    this.#paint();
    this.point(this.#frame, this.#anchor);
  }

  zoom(frames) {
    this.shown = Math.min(frames, this.frames);
    this.#centre();
    this.point(this.#frame, this.#anchor);
  }

  /** Put the cursor on a frame. The frames from `anchor` to it are selected. */
  point(frame, anchor) {
    [this.#frame, this.#anchor] = [frame, anchor];
    if (frame < this.#first || frame >= this.#first + this.shown) this.#centre();
    const place = (at) => `${(100 * (at - this.#first)) / this.shown}%`;
    this.cursor.style.left = place(frame + 0.5);
    this.range.hidden = anchor === null;
    this.range.style.left = place(Math.min(frame, anchor));
    this.range.style.width = place(this.#first + Math.abs(frame - anchor) + 1);
    for (const track of this.#tracks.values()) track.reading.textContent = value(track.at(frame));
  }

  #centre() {
    this.#first = Math.min(Math.max(this.#frame - (this.shown >> 1), 0), this.frames - this.shown);
    this.#paint();
  }

  #paint() {
    const width = this.lanes.clientWidth;
    const x = (frame) => ((frame - this.#first) * width) / this.shown;
    for (const track of this.#tracks.values()) {
      track.paint(freshContext(track.canvas, width, track.height), x, this.#first, this.shown, width);
    }
  }
}
