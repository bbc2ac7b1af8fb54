// Loads cities and landmarks. Landmarks beyond the first page are loaded on demand.

import { callApi, LANGUAGE } from "./api.js";
import { state, updateState } from "./state.js";

const PAGE_SIZE = 1000;
// Small enough that the endpoints of all paths fit in one page of landmarks.
const PATH_COUNT = 400;

let areAllLandmarksLoaded = false;

/** Fetches all pages of ListCities and returns the cities. */
export async function listCities() {
  const cities = [];
  let pageToken = "";
  do {
    const page = await callApi("ListCities", { pageSize: PAGE_SIZE, pageToken });
    cities.push(...(page.cities ?? []));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return cities;
}

/**
 * Makes `city` current with `plan`. Resolves after the first page of landmarks has loaded; the
 * description loads in the background.
 */
export async function openCity(city, plan) {
  const page = await fetchLandmarkPage(city, {});
  areAllLandmarksLoaded = !page.nextPageToken;
  const landmarks = new Map(page.landmarks.map((landmark) => [landmark.id, landmark]));
  updateState({
    city,
    plan,
    landmarks,
    history: [],
    description: null,
    topic: null,
    selectionMode: null,
    result: {},
  });
  loadCityDescription();
}

/** Stores the DescribeCity response, or `{error}`, in `state.description`. */
export async function loadCityDescription() {
  const { city } = state;
  let description;
  try {
    description = {
      paths: [],
      topics: [],
      ...(await callApi("DescribeCity", { city: city.id, pathCount: PATH_COUNT })),
    };
    const endpointIds = description.paths.flatMap((path) => [
      path.fromLandmarkId,
      path.toLandmarkId,
    ]);
    await loadLandmarksByIds([
      ...description.topics.flatMap((topic) => topic.landmarkIds),
      ...endpointIds,
    ]);
  } catch (error) {
    description = { error };
  }
  if (city === state.city) updateState({ description });
}

/** Loads up to `PAGE_SIZE` of the `requestedIds` that are not cached yet. */
export async function loadLandmarksByIds(requestedIds) {
  const ids = [...new Set(requestedIds)]
    .filter((id) => id && !state.landmarks.has(id))
    .slice(0, PAGE_SIZE);
  if (ids.length) await findLandmarks({ ids, includeBarred: true });
}

/** Loads the landmarks in the bounding box `area`, unless all are cached. */
export async function loadLandmarksInArea(area) {
  if (!areAllLandmarksLoaded) await findLandmarks({ area, pageSize: 300 });
}

/**
 * Caches and returns the landmarks that match the ListLandmarks `filters`. Returns an empty array
 * if the city changed during the call.
 */
export async function findLandmarks(filters, signal) {
  const { city } = state;
  const landmarks = (await fetchLandmarkPage(city, filters, signal)).landmarks;
  if (city !== state.city) return [];
  cacheLandmarks(landmarks);
  return landmarks;
}

/** Adds the uncached `landmarks` to `state.landmarks`. */
export function cacheLandmarks(landmarks) {
  const uncached = landmarks.filter((landmark) => !state.landmarks.has(landmark.id));
  if (uncached.length)
    updateState({
      landmarks: new Map([
        ...state.landmarks,
        ...uncached.map((landmark) => [landmark.id, landmark]),
      ]),
    });
}

async function fetchLandmarkPage(city, filters, signal) {
  const request = { city: city.id, pageSize: PAGE_SIZE, language: LANGUAGE, ...filters };
  return { landmarks: [], ...(await callApi("ListLandmarks", request, signal)) };
}
