// Building elements. Strings only ever become text nodes, so markup in a name or a label shows as text.
const SVG = "http://www.w3.org/2000/svg";

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export const h = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => build(document.createElementNS(SVG, tag), attributes, children);

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** A mouse click leaves it without focus, so that Space and Enter stay with the game. */
export function button(text, onclick, attributes) {
  return h("button", { type: "button", onclick, onmousedown: (event) => event.preventDefault(), ...attributes }, text);
}

/** Each choice is a value or [value, text]. */
export function select(choices, chosen, onchange = () => {}) {
  const option = ([value, text]) => h("option", { value, selected: String(value) === String(chosen) }, text ?? value);
  const element = h(
    "select",
    {},
    choices.map((choice) => option([choice].flat())),
  );
  element.addEventListener("change", () => {
    element.blur();
    onchange(element.value);
  });
  return element;
}

export function checkbox(text, checked, onchange = () => {}, value = null) {
  const box = h("input", { type: "checkbox", checked, value, onchange: () => onchange(box.checked) });
  box.addEventListener("change", () => box.matches(":focus-visible") || box.blur());
  return h("label", { class: "check" }, box, text);
}

export function field(text, control) {
  control.setAttribute("aria-label", text);
  return h("label", { class: "field" }, h("span", {}, text), control);
}

export function form(onsubmit, ...children) {
  const element = h("form", { class: "row" }, children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    document.activeElement.blur();
    onsubmit();
  });
  return element;
}

export function table(heads, rows, attributes = () => ({})) {
  const line = (cells, n) =>
    h(
      "tr",
      attributes(n),
      cells.map((cell) => h("td", {}, cell)),
    );
  const head = h(
    "tr",
    {},
    heads.map((text) => h("th", {}, text)),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows.map(line)));
}

export const row = (...children) => h("div", { class: "row" }, children);
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);
export const hint = (...children) => h("p", { class: "hint" }, children);
export const key = (text) => h("kbd", {}, text);
export const empty = (title, ...lines) =>
  h(
    "div",
    { class: "empty" },
    h("h1", {}, title),
    lines.map((line) => h("p", {}, line)),
  );

/** Whether a key press is meant for a control or for the browser, and not for the view. */
export function isTaken(event) {
  const activates = ["Enter", " "].includes(event.key) && event.target.matches("a, button, [type=checkbox]");
  const types = event.target.matches("select, input:not([type=checkbox])");
  return activates || types || event.metaKey || (event.ctrlKey !== event.altKey && event.key !== "z");
}
