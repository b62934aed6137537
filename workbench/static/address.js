// The address holds all that a view shows, so that it can be reloaded, bookmarked and opened in a second tab.
const EPISODE_VIEWS = ["inspect", "label", "find", "learn"];
const SETTLE_MS = 150; // browsers refuse hundreds of changes in a row

export const params = Object.fromEntries(new URLSearchParams(location.search));
let pending = null;

export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const link = (view, values = {}) => `/${view}${query(values)}`;

/** Open this view with other values. */
export const go = (changes) => location.assign(location.pathname + query({ ...params, ...changes }));

/** Note values that the view already shows. */
export function remember(changes) {
  Object.assign(params, changes);
  dispatchEvent(new Event("addresschange"));
  clearTimeout(pending);
  pending = setTimeout(() => history.replaceState(null, "", location.pathname + query(params)), SETTLE_MS);
}

/** A link to another view, at the same frame if it has frames. */
export function carried(view) {
  const { dataset, episode, frame, labels, blend } = params;
  return link(view, EPISODE_VIEWS.includes(view) ? { dataset, episode, frame, labels, blend } : {});
}
