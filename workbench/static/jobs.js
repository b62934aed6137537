// Flows that run on the server. Every page shows those under way, whichever page started them.
import { get, post } from "./api.js";
import { button, fill, h } from "./dom.js";
import { complain, notify } from "./notices.js";

const POLL_MS = 500;
const followed = new Map(); // number -> what to call with its result
let timer = null;
let drawn = "";

const isLive = (job) => job.state === "waiting" || job.state === "running";

function draw(live) {
  const line = (job) => {
    const text = h("span", {}, h("b", {}, job.title), h("small", {}, job.message || `${job.state}…`));
    return h(
      "div",
      { class: "notice job" },
      text,
      button("Stop", () => post(`jobs/${job.number}/stop`)),
    );
  };
  if (drawn !== (drawn = JSON.stringify(live))) fill(document.querySelector("#jobs"), live.map(line));
}

function conclude(job) {
  const then = followed.get(job.number);
  followed.delete(job.number);
  if (job.state === "failed") return complain(new Error(`${job.title}: ${job.message}`));
  if (job.state === "stopped") return notify(`${job.title}: ${job.message}`);
  notify(job.result.name ? `Stored ${job.result.name}.` : `${job.title}: done.`);
  if (then) then(job.result);
  dispatchEvent(new Event("jobdone"));
}

export async function watchJobs() {
  const jobs = await get("jobs");
  for (const job of jobs) {
    if (isLive(job) && !followed.has(job.number)) followed.set(job.number, null);
    else if (!isLive(job) && followed.has(job.number)) conclude(job);
  }
  draw(jobs.filter(isLive));
  clearTimeout(timer);
  if (followed.size) timer = setTimeout(watchJobs, POLL_MS);
}

/** Run `flows.<flow>(...args, **settings)`. `then` gets its result if it succeeds while this page is open. */
export async function runFlow(title, flow, args, settings = {}, then = null) {
  followed.set(await post("jobs", { title, flow, arguments: args, settings }), then);
  await watchJobs();
}
