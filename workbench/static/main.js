// Loads the view that the address names. Each view is a page of its own, so none has to clean up after itself.
import { carried } from "./address.js";
import { get } from "./api.js";
import { empty, fill, h } from "./dom.js";
import { watchJobs } from "./jobs.js";
import { complain, notify } from "./notices.js";

const TABS = ["play", "inspect", "label", "find", "learn", "agents", "store"];
const view = location.pathname.slice(1) || "play";
const title = (name) => name[0].toUpperCase() + name.slice(1);

function drawTabs() {
  for (const link of document.querySelectorAll("nav a")) link.href = carried(link.dataset.view);
}

const current = view === "artefact" ? "store" : view;
const tab = (name) => h("a", { "data-view": name, "aria-current": name === current ? "page" : null }, title(name));
fill(document.querySelector("nav"), TABS.map(tab));
drawTabs();
document.title = `${title(view)} · playtrace`;
addEventListener("addresschange", drawTabs);
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason);
});

const root = document.querySelector("main");
try {
  const [catalogue, module] = await Promise.all([
    get("catalogue", { names: current !== "store" }),
    import(`./views/${view}.js`),
  ]);
  document.querySelector("#store").textContent = catalogue.store;
  // Leaving Play would end the collection, and with it the server.
  document.querySelector("nav").hidden = Boolean(catalogue.collection);
  for (const notice of catalogue.notices) notify(notice, { stays: true });
  await watchJobs();
  await module.show(root, catalogue);
} catch (error) {
  fill(root, empty("This cannot be shown", error.message, h("a", { href: `/${current}` }, "Start afresh")));
}
root.dataset.ready = "";
