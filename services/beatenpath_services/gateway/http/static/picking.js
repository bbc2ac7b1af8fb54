// Handles map clicks according to `state.selectionMode`.

import { openCard } from "./card.js";
import { createButton, getById, replaceChildren } from "./dom.js";
import { findNearestLandmark } from "./drawing.js";
import { map } from "./map.js";
import { createWaypoint, togglePlanItem, toggleVisited, updatePlan } from "./plan.js";
import { state, updateState, watchState } from "./state.js";

// Hit radius of small landmarks. Touch input is less precise than a mouse.
const HIT_TOLERANCE_PX = matchMedia("(pointer: coarse)").matches ? 16 : 8;
const HINTS = {
  end: "Click where you want to end",
  must: "Click the landmarks that you must visit",
  history: "Click the landmarks that you have seen, in turn",
};

/** Binds the click, Enter and Escape handlers, and renders the hint. */
export function initMapSelection() {
  // Leaflet closes a card on `preclick`. That click must not also set the start.
  let wasCardOpen = false;
  map.on("preclick", () => (wasCardOpen = Boolean(document.querySelector(".card"))));
  map.on("click", ({ latlng }) => handleMapClick(latlng, wasCardOpen));
  getById("map").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target !== getById("map")) return;
    // Otherwise this key press would also activate the first button of the opened card.
    event.preventDefault();
    handleMapClick(map.getCenter(), false);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    map.closePopup();
    if (state.selectionMode) updateState({ selectionMode: null });
  });
  watchState(["selectionMode", "plan", "history", "tab"], renderHint);
}

function handleMapClick(position, wasCardOpen) {
  const landmark = findNearestLandmark(position, HIT_TOLERANCE_PX);
  const { lat, lng } = position.wrap();
  const waypoint = createWaypoint(Math.max(-90, Math.min(90, lat)), lng);
  if (state.selectionMode === "end") {
    updatePlan({ end: landmark ? { landmarkId: landmark.id } : waypoint });
    updateState({ selectionMode: null });
  } else if (!landmark) {
    if (!state.selectionMode && !wasCardOpen && state.tab !== "city")
      updatePlan({ start: waypoint });
  } else if (state.selectionMode === "history") toggleVisited(landmark);
  else if (state.selectionMode === "must") togglePlanItem("must", landmark.id);
  else openCard(landmark);
}

function renderHint() {
  const needsStart = !state.plan?.start && !state.history.length && state.tab !== "city";
  const text = HINTS[state.selectionMode] ?? (needsStart && "Click the map where you are");
  getById("hint").hidden = !text;
  replaceChildren(
    getById("hint"),
    text,
    state.selectionMode && createButton("Done", () => updateState({ selectionMode: null })),
  );
}
