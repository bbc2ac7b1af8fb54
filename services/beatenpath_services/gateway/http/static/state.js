// Application state. Values are replaced, never mutated.

export const state = {
  cities: [],
  city: null,
  // The landmarks loaded so far, by id.
  landmarks: new Map(),
  // The DescribeCity response, or {error}.
  description: null,
  // The fields of the URL fragment. See plan.js.
  plan: null,
  // Visits. Kept in memory only: never written to the URL or to storage.
  history: [],
  // What a map click sets: "end", "must", "history", or null for the start.
  selectionMode: null,
  tab: "plan",
  topic: null,
  // {} until there is a start, then a subset of {loading, request, response, comparisonRoute,
  // error}.
  result: {},
  // Whether a map tile has loaded.
  hasTiles: false,
};

const listeners = [];

/** Calls `listener` after each update that sets one of `keys`. */
export function watchState(keys, listener) {
  listeners.push({ keys, listener });
}

/** Merges `changes` into `state`, then calls the matching listeners synchronously. */
export function updateState(changes) {
  Object.assign(state, changes);
  for (const { keys, listener } of listeners) {
    if (keys.some((key) => key in changes)) listener();
  }
}

/** Returns the route that the plan selects, else the first route, or undefined. */
export function getSelectedRoute() {
  const routes = state.result.response?.routes ?? [];
  return routes[state.plan.route - 1] ?? routes[0];
}
