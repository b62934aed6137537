// Messages in the corner. Errors stay until they are dismissed.
import { button, h } from "./dom.js";

const SHOWN_MS = 5000;
const MOST = 3;

export function notify(text, { stays = false, kind = "" } = {}) {
  const list = document.querySelector("#notices");
  for (const shown of [...list.children]) if (shown.firstChild.textContent === text) shown.remove();
  if (list.children.length >= MOST) list.firstChild.remove();
  const dismiss = button("×", () => notice.remove(), { "aria-label": "Dismiss" });
  const notice = h("div", { class: `notice ${kind}` }, h("span", {}, text), dismiss);
  list.append(notice);
  if (!stays) setTimeout(() => notice.remove(), SHOWN_MS);
}

export const complain = (error) => notify(error.message, { stays: true, kind: "error" });
