// Requests routes when the plan or the history changes. A new request aborts the previous one.

import { callApi, sleep } from "./api.js";
import { cacheLandmarks } from "./cities.js";
import { buildRoutesRequest } from "./plan.js";
import { state, updateState, watchState } from "./state.js";

// Debounces input, so that a burst of changes counts as one call against the rate limit.
const DEBOUNCE_MS = 200;

let lastRequestJson = null;
let abortController = new AbortController();
// The first route of each ranking, for the request identified by `requestKey`.
let bestRouteByRanking = {};

/** Calls `requestRoutes` whenever a state change alters the request. */
export function initRouteRequests() {
  watchState(["city"], () => (lastRequestJson = null));
  watchState(["city", "plan", "history"], () => {
    if (JSON.stringify(buildRoutesRequest(state)) !== lastRequestJson) requestRoutes();
  });
}

/** Calls RecommendRoutes after `DEBOUNCE_MS`, and stores the outcome in `state.result`. */
export async function requestRoutes() {
  abortController.abort();
  const { signal } = (abortController = new AbortController());
  const request = buildRoutesRequest(state);
  const { ranking } = state.plan;
  lastRequestJson = JSON.stringify(request);
  if (!request) return updateState({ result: {} });
  updateState({ result: { ...state.result, error: null, loading: true } });
  await sleep(DEBOUNCE_MS);
  let response;
  try {
    response = await callApi("RecommendRoutes", request, signal);
  } catch (error) {
    return signal.aborted || updateState({ result: { error } });
  }
  if (signal.aborted) return;
  const requestKey = JSON.stringify({ ...request, ranking: undefined, model: undefined });
  bestRouteByRanking = {
    ...(bestRouteByRanking.requestKey === requestKey && bestRouteByRanking),
    requestKey,
    [ranking]: response.routes[0],
  };
  cacheLandmarks(response.routes.flatMap((route) => route.stops.map((stop) => stop.landmark)));
  updateState({
    result: {
      request,
      response,
      comparisonRoute: bestRouteByRanking[ranking === "best" ? "paper" : "best"],
    },
  });
}
