// The server's picture of a tree, with the path of a decision lit.
import { h } from "./dom.js";

export function treePicture(source) {
  const picture = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
  const [width, height] = ["width", "height"].map((name) => picture.getAttribute(name));
  picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const parts = [...picture.querySelectorAll("[data-node]")];
  return {
    element: h("div", { class: "tree" }, picture),
    light(path) {
      for (const part of parts) part.classList.toggle("lit", path.includes(Number(part.dataset.node)));
    },
  };
}
