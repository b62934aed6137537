// Marking frames and ranges of a viewer's episode. An edit is shown only once the server has stored it.
import { go, params, remember } from "./address.js";
import { get, post, scripted } from "./api.js";
import { button, field, fill, form, h, hint, isTaken, row, select } from "./dom.js";
import { count, value } from "./format.js";
import { complain } from "./notices.js";
import { bar, colourOf } from "./tracks.js";

export class Labeller extends EventTarget {
  labels = null; // the latest version, as the server gives it
  classes = []; // in the order in which this page met them, so that a class keeps its key
  #edits = []; // the versions that this tab made
  #queue = Promise.resolve();
  #unsaved = 0;

  constructor(viewer) {
    super();
    this.viewer = viewer;
    const ofGame = (found) => found.kind === "labels" && found.summary.game === viewer.dataset.game;
    const known = viewer.catalogue.named.filter(ofGame).map((found) => found.name);
    this.name = params.labels ?? known[0] ?? null;
    this.#addPickers([...new Set([this.name, ...known])].filter(Boolean));
    this.valueBox = h("input", { placeholder: "value", "aria-label": "Value", class: "short", maxlength: 100 });
    this.valueBox.addEventListener("keydown", (event) => event.key === "Escape" && this.valueBox.blur());
    this.scope = h("button", { class: "primary" });
    this.status = h("span", { class: "hint", role: "status", id: "saved" });
    this.element = this.name
      ? this.#controls()
      : hint("Name a new feature above, such as enemies, to start labelling.");
    if (!this.name) return;
    remember({ labels: this.name });
    viewer.addEventListener("seek", () => this.#describeScope());
    this.#describeScope();
    addEventListener("keydown", (event) => isTaken(event) || this.#press(event));
    addEventListener("beforeunload", (event) => this.#unsaved && event.preventDefault());
    addEventListener("focus", () => this.refresh());
  }

  #addPickers(names) {
    const box = h("input", { placeholder: "name", "aria-label": "New feature", required: true, class: "medium" });
    const create = async () => {
      const name = box.value.trim().replace(/\s+/g, "-");
      await get("labels", { name, ...this.viewer.place });
      go({ labels: name, plot: null });
    };
    const picker =
      names.length > 0 &&
      field(
        "Feature",
        select(names, this.name, (labels) => go({ labels, plot: null })),
      );
    const group = row(picker, form(create, box, h("button", { class: this.name ? null : "primary" }, "New feature")));
    group.classList.add("last");
    this.viewer.toolbar.append(group);
  }

  #controls() {
    const submit = () => {
      if (this.valueBox.value.trim()) this.mark(this.valueBox.value);
      this.valueBox.value = "";
    };
    const remove = button("Remove", () => this.mark(null), { title: "Delete" });
    const undo = button("Undo", () => this.undo(), { title: "Z" });
    return h("div", { class: "stack" }, form(submit, this.valueBox, this.scope), row(remove, undo, this.status));
  }

  #describeScope() {
    const [start, end] = this.viewer.selection;
    this.scope.textContent =
      start === end ? `Label frame ${value(start)}` : `Label frames ${value(start)}–${value(end)}`;
  }

  #inTurn(work) {
    this.#queue = this.#queue.then(work).catch((error) => {
      this.status.textContent = "Not saved";
      complain(error);
    });
    return this.#queue;
  }

  refresh() {
    return this.name && this.#inTurn(() => this.#load());
  }

  async #load() {
    const before = this.labels?.ref;
    this.labels = await get("labels", { name: this.name, ...this.viewer.place });
    this.classes = [...new Set([...this.classes, ...this.labels.values.map(([label]) => label)])];
    this.classes.forEach(colourOf);
    this.viewer.timeline.set("1 labels", bar(this.name, this.labels.spans, { height: 26 }));
    if (this.labels.ref !== before) this.dispatchEvent(new Event("change"));
  }

  /** Give the selected frames a value; null takes their labels away. */
  mark(label) {
    const [start, end] = this.viewer.selection;
    this.viewer.setAnchor(null);
    this.#save(async () => {
      const made = await post("labels", { name: this.name, ...this.viewer.place, start, end, value: label, scripted });
      if (!made.reused) this.#edits.push(made.ref);
      return made;
    });
  }

  undo() {
    this.#save(async () => {
      if (!this.#edits.length) throw new Error("This page has made no edit that is left to undo.");
      return post("undo", { ref: this.#edits.pop() });
    });
  }

  #save(edit) {
    this.status.textContent = "Saving…";
    this.#unsaved += 1;
    this.#inTurn(async () => {
      const made = await edit().finally(() => (this.#unsaved -= 1));
      await this.#load();
      fill(this.status, this.#unsaved ? "Saving…" : `Saved ${made.name}, ${count(made.labelled, "frame")}`);
    });
  }

  #press(event) {
    const typesNumber = /^[\d-]$/.test(event.key) && [null, "number"].includes(this.labels?.type);
    if (typesNumber) return this.valueBox.focus(); // and the key goes on into the box
    const keyed = /^[1-9]$/.test(event.key) && this.classes[event.key - 1];
    const commands = {
      "[": () => this.viewer.setAnchor(this.viewer.frame),
      m: () => this.viewer.setAnchor(this.viewer.frame),
      escape: () => this.viewer.setAnchor(null),
      v: () => this.valueBox.focus(),
      enter: () => this.valueBox.focus(),
      y: () => this.mark("true"),
      n: () => this.mark("false"),
      delete: () => this.mark(null),
      backspace: () => this.mark(null),
      z: () => this.undo(),
    };
    const command = keyed ? () => this.mark(keyed) : commands[event.key.toLowerCase()];
    if (!command) return;
    event.preventDefault();
    command();
  }
}
