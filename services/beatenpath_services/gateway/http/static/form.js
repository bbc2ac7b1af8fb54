// The Plan panel.

import { callApi } from "./api.js";
import { loadLandmarksByIds } from "./cities.js";
import { createButton, createElement, getById, replaceChildren, setStatusText } from "./dom.js";
import { capitalise, formatCount, formatDuration } from "./format.js";
import {
  createWaypoint,
  isLocalTime,
  RETURN_TO_START,
  togglePlanItem,
  updatePlan,
} from "./plan.js";
import { state, updateState, watchState } from "./state.js";

const MAX_SUGGESTED_CATEGORIES = 7;
const MAX_LISTED_VISITS = 12;

/**
 * Binds the form to `state.plan`. Calls `goToCity(cityId, start)` when the browser's position is in
 * another city.
 */
export function initPlanForm(goToCity) {
  const form = getById("plan");
  form.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("change", ({ target: { name, value } }) => {
    if (name === "minutes") updatePlan({ minutes: Number(value) });
    else if (name === "leave") updatePlan({ leave: isLocalTime(value) ? value : "" });
    else if (name) updatePlan({ [name]: value });
  });
  getById("minutes").addEventListener("input", ({ target }) => renderMinutes(target.value));
  getById("keyword").addEventListener("change", ({ target }) => {
    const keywords = target.value.split(",").map((keyword) => keyword.trim().toLowerCase());
    target.value = "";
    for (const keyword of keywords)
      if (keyword && !state.plan.like.includes(keyword)) togglePlanItem("like", keyword);
  });
  for (const modeButton of form.querySelectorAll("[data-selection-mode]")) {
    const { selectionMode } = modeButton.dataset;
    modeButton.addEventListener("click", () =>
      updateState({ selectionMode: state.selectionMode === selectionMode ? null : selectionMode }),
    );
    watchState(["selectionMode"], () =>
      modeButton.setAttribute("aria-pressed", state.selectionMode === selectionMode),
    );
  }
  for (const button of form.querySelectorAll("[data-preference]")) {
    const { preference } = button.dataset;
    button.addEventListener("click", () => togglePlanItem("prefer", preference));
    watchState(["plan"], () =>
      button.setAttribute("aria-pressed", state.plan.prefer.includes(preference)),
    );
  }
  getById("round-trip").addEventListener("click", () =>
    updatePlan({ end: state.plan.end === RETURN_TO_START ? null : RETURN_TO_START }),
  );
  getById("clear-history").addEventListener("click", () => {
    updateState({ history: [] });
    setStatusText("history-note", "");
    getById("open-track").focus();
  });
  getById("locate").addEventListener("click", () => setStartFromGeolocation(goToCity));
  watchState(["plan"], renderFields);
  watchState(["plan", "history", "landmarks"], renderChips);
  watchState(["plan", "history"], () => {
    const { start, end, must } = state.plan;
    const ids = [
      start?.landmarkId,
      end?.landmarkId,
      ...must,
      ...state.history.map((visit) => visit.landmarkId),
    ];
    // On failure the chip shows the id, and the Routes panel reports the error.
    loadLandmarksByIds(ids).catch(() => {});
  });
}

function renderMinutes(minutes) {
  getById("minutes-text").textContent = formatDuration(60 * minutes);
  getById("minutes").setAttribute("aria-valuetext", formatDuration(60 * minutes));
}

function renderFields() {
  const { plan } = state;
  for (const name of ["minutes", "pace", "mode"]) getById("plan").elements[name].value = plan[name];
  if (document.activeElement !== getById("leave")) getById("leave").value = plan.leave;
  getById("ranking").querySelector(`[value=${plan.ranking}]`).checked = true;
  getById("round-trip").setAttribute("aria-pressed", plan.end === RETURN_TO_START);
  getById("wheelchair-note").hidden = !plan.prefer.includes("wheelchair");
  renderMinutes(plan.minutes);
}

function renderChips() {
  const { plan, history } = state;
  const startHint = history.length ? "Your last visit, or" : "Click the map, or";
  replaceChildren(
    getById("start"),
    plan.start
      ? createChip("start", formatWaypoint(plan.start), () => updatePlan({ start: null }))
      : createElement("span.note", {}, startHint),
  );
  replaceChildren(
    getById("end"),
    plan.end &&
      plan.end !== RETURN_TO_START &&
      createChip("end", formatWaypoint(plan.end), () => updatePlan({ end: null })),
  );
  replaceChildren(
    getById("must"),
    plan.must.map((id) =>
      createChip("must", formatWaypoint({ landmarkId: id }), () => togglePlanItem("must", id)),
    ),
  );

  const removeVisit = (visit) =>
    updateState({ history: state.history.filter((otherVisit) => otherVisit !== visit) });
  const hiddenVisitCount = history.length - MAX_LISTED_VISITS;
  replaceChildren(
    getById("history"),
    hiddenVisitCount > 0 &&
      createElement("li.note", {}, formatCount(hiddenVisitCount, "earlier visit")),
    history.slice(-MAX_LISTED_VISITS).map((visit) =>
      createElement(
        "li",
        {},
        createChip("visited", formatWaypoint(visit), () => removeVisit(visit)),
      ),
    ),
  );
  getById("clear-history").hidden = !history.length;

  const createKeywordButton = (keyword) =>
    createButton(capitalise(keyword), () => togglePlanItem("like", keyword), {
      name: `like ${keyword}`,
      "aria-pressed": String(plan.like.includes(keyword)),
    });
  replaceChildren(
    getById("categories"),
    [...new Set([...getCommonCategories(), ...plan.like])].map(createKeywordButton),
  );
}

/** Returns the display text of a waypoint or visit: coordinates, name or landmark id. */
export function formatWaypoint({ landmarkId, landmarkName, location }) {
  if (location) return `${location.latitude.toFixed(4)}, ${location.longitude.toFixed(4)}`;
  return state.landmarks.get(landmarkId)?.name ?? landmarkName ?? landmarkId;
}

function createChip(kind, text, onRemove) {
  return createElement(
    `button.chip.${kind}`,
    { type: "button", click: onRemove, "aria-label": `Remove ${text}` },
    createElement("span", {}, text),
  );
}

const categoriesByCity = new WeakMap();

/** Cached per city, so that the buttons keep their order as more landmarks load. */
function getCommonCategories() {
  if (!categoriesByCity.has(state.city)) {
    const countByCategory = new Map();
    for (const { categories = [] } of state.landmarks.values()) {
      for (const category of categories)
        countByCategory.set(category, (countByCategory.get(category) ?? 0) + 1);
    }
    const ranked = [...countByCategory.keys()].sort(
      (a, b) => countByCategory.get(b) - countByCategory.get(a),
    );
    categoriesByCity.set(state.city, ranked.slice(0, MAX_SUGGESTED_CATEGORIES));
  }
  return categoriesByCity.get(state.city);
}

async function setStartFromGeolocation(goToCity) {
  setStatusText("start-note", "Finding you…");
  try {
    const { coords } = await new Promise((resolve, reject) =>
      navigator.geolocation.getCurrentPosition(resolve, reject, {
        enableHighAccuracy: true,
        timeout: 15_000,
      }),
    );
    const start = createWaypoint(coords.latitude, coords.longitude);
    const { cities } = await callApi("ListCities", { location: start.location, pageSize: 1 });
    setStatusText("start-note", "");
    if (cities[0].id === state.city.id) updatePlan({ start });
    else goToCity(cities[0].id, start);
  } catch (error) {
    const isGeolocationError = error instanceof GeolocationPositionError;
    const cause = error.code === error.PERMISSION_DENIED ? "may not read" : "could not find";
    setStatusText(
      "start-note",
      isGeolocationError
        ? `This page ${cause} your position. Click the map instead.`
        : error.message,
      true,
    );
  }
}
