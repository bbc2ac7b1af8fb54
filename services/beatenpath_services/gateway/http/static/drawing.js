// Map layers: landmarks sized by importance or visitors, frequent paths, and the selected route.

import { getTopicColour } from "./city-data.js";
import { createElement } from "./dom.js";
import { createLabelLayers } from "./labels.js";
import { getRoutePositions, map, toLatLng } from "./map.js";
import { hasVisited, RETURN_TO_START } from "./plan.js";
import { getSelectedRoute, state, watchState } from "./state.js";

// Only the most visited landmarks in view are drawn, to limit overlap.
const MAX_DRAWN_LANDMARKS = 350;
// Only the most frequent paths are drawn as a background, to limit clutter.
const MAX_BACKGROUND_PATHS = 110;
const RADIUS_PX = { min: 3.5, max: 15 };
// Half the width of `.pin` in map.css.
const PIN_RADIUS_PX = 13;

const layerGroup = L.layerGroup();
let drawnMarkers = [];

/** Redraws the layers, at most once per frame, when the view or the state changes. */
export function initDrawing() {
  layerGroup.addTo(map);
  let frameId;
  const scheduleDraw = () => {
    cancelAnimationFrame(frameId);
    frameId = requestAnimationFrame(drawLayers);
  };
  map.on("moveend", scheduleDraw);
  watchState(
    ["landmarks", "description", "plan", "history", "result", "tab", "topic", "hasTiles"],
    scheduleDraw,
  );
}

/**
 * Returns the nearest drawn landmark that covers `position` or whose centre is within `tolerancePx`
 * of it, or undefined.
 */
export function findNearestLandmark(position, tolerancePx) {
  const point = map.latLngToContainerPoint(position);
  const getDistancePx = (marker) => map.latLngToContainerPoint(marker.position).distanceTo(point);
  const candidates = drawnMarkers.filter(
    (marker) =>
      marker.landmark && getDistancePx(marker) <= Math.max(marker.radius + 1, tolerancePx),
  );
  return candidates.sort((a, b) => getDistancePx(a) - getDistancePx(b))[0]?.landmark;
}

function drawLayers() {
  if (!state.city) return;
  const isAnalysis = state.tab === "city";
  const route = isAnalysis ? undefined : getSelectedRoute();
  const pins = isAnalysis ? [] : getPins(route);
  const circles = getVisibleCircles(isAnalysis).filter(
    (circle) => !pins.some((pin) => pin.landmark?.id === circle.landmark.id),
  );
  drawnMarkers = [...pins, ...circles];
  const layers = [
    // Without tiles, the paths serve as the base map.
    ...(isAnalysis || !state.hasTiles ? createPathLayers(isAnalysis) : []),
    ...circles.map(createCircleLayer),
    ...(route ? createRouteLayers(route) : []),
    ...createLabelLayers(drawnMarkers, route ? getRoutePositions(route) : []),
    ...pins.map(createPinLayer),
  ];
  layerGroup.clearLayers();
  for (const layer of layers) layerGroup.addLayer(layer);
}

function getVisibleCircles(isAnalysis) {
  // An edit can give one landmark an importance in a model that has none.
  const usesImportance =
    !isAnalysis && [...state.landmarks.values()].every(({ importance }) => importance !== undefined);
  const getWeight = (landmark) =>
    (usesImportance ? landmark.importance : landmark.visitorCount) ?? 0;
  const rankedLandmarks = [...state.landmarks.values()].sort((a, b) => getWeight(b) - getWeight(a));
  const maxWeight = getWeight(rankedLandmarks[0] ?? {}) || 1;
  const bounds = map.getBounds().pad(0.2);
  const scale = Math.min(1, map.getSize().x / 600);
  const topicIndexById = isAnalysis ? getTopicIndexById() : new Map();
  const isHighlighted = (landmark) =>
    topicIndexById.has(landmark.id) ||
    state.plan.must.includes(landmark.id) ||
    hasVisited(landmark.id);
  return rankedLandmarks
    .filter((landmark) => bounds.contains(toLatLng(landmark.location)))
    .filter((landmark, rank) => rank < MAX_DRAWN_LANDMARKS || isHighlighted(landmark))
    .map((landmark) => {
      const isDimmed = isAnalysis && !topicIndexById.has(landmark.id);
      const kind = isAnalysis ? (isDimmed ? "muted" : "topic") : getLandmarkKind(landmark);
      return {
        landmark,
        kind,
        position: toLatLng(landmark.location),
        name: !(isDimmed && state.topic !== null) && landmark.name,
        // The circle's area is proportional to the weight.
        radius: Math.max(
          RADIUS_PX.min,
          scale * RADIUS_PX.max * Math.sqrt(getWeight(landmark) / maxWeight),
        ),
        colour: topicIndexById.has(landmark.id)
          ? getTopicColour(topicIndexById.get(landmark.id))
          : undefined,
      };
    });
}

function getLandmarkKind({ id }) {
  if (state.plan.must.includes(id)) return "must";
  return hasVisited(id) ? "visited" : "default";
}

/** Maps landmark ids to the selected topic, or else to the topic in which each ranks highest. */
function getTopicIndexById() {
  const entries = (state.description?.topics ?? [])
    .flatMap((topic, index) => topic.landmarkIds.map((id, rank) => ({ id, index, rank })))
    .filter(({ index }) => state.topic === null || index === state.topic)
    .sort((a, b) => b.rank - a.rank || b.index - a.index);
  return new Map(entries.map(({ id, index }) => [id, index]));
}

function createCircleLayer({ landmark, kind, position, radius, colour }) {
  return L.circleMarker(position, { radius, fillColor: colour, className: `landmark ${kind}` })
    .bindTooltip(createElement("span", {}, landmark.name), {
      direction: "top",
      offset: [0, -radius],
    })
    .on("add", ({ target }) => {
      target.getElement().dataset.id = landmark.id;
      // A tooltip makes the circle focusable, which would add hundreds of tab stops.
      target.getElement().tabIndex = -1;
    });
}

function createPathLayers(isAnalysis) {
  const pathsByPair = new Map();
  for (const { fromLandmarkId, toLandmarkId, peopleCount } of state.description?.paths ?? []) {
    const endpoints = [fromLandmarkId, toLandmarkId].sort().map((id) => state.landmarks.get(id));
    const key = JSON.stringify(endpoints.map((endpoint) => endpoint?.id));
    if (endpoints.every(Boolean) && !pathsByPair.has(key))
      pathsByPair.set(key, { endpoints, peopleCount });
  }
  const maxPeopleCount = state.description?.paths?.[0]?.peopleCount;
  const visiblePaths = [...pathsByPair.values()].slice(
    0,
    isAnalysis ? undefined : MAX_BACKGROUND_PATHS,
  );
  return visiblePaths.reverse().map(({ endpoints, peopleCount }) => {
    const share = peopleCount / maxPeopleCount;
    return L.polyline(
      endpoints.map((endpoint) => toLatLng(endpoint.location)),
      {
        weight: isAnalysis ? 0.75 + 8 * share : 1.5 + 7 * share,
        opacity: isAnalysis ? 0.8 * share ** 0.75 + 0.06 : 0.6 + 0.4 * share,
        className: isAnalysis ? "path" : "path background",
        interactive: false,
      },
    );
  });
}

function createRouteLayers(route) {
  const createLine = (lineRoute, className) =>
    L.polyline(getRoutePositions(lineRoute), { className, interactive: false });
  const { comparisonRoute } = state.result;
  return [
    comparisonRoute && createLine(comparisonRoute, "comparison"),
    createLine(route, "casing"),
    createLine(route, "route"),
  ].filter(Boolean);
}

function getPins(route) {
  const { start, end } = state.plan;
  const lastVisit = state.history.at(-1);
  const createPin = (kind, text, { landmarkId, location }, name) => {
    const landmark = state.landmarks.get(landmarkId);
    const pinLocation = location ?? landmark?.location;
    return (
      pinLocation && {
        kind,
        text,
        landmark,
        position: toLatLng(pinLocation),
        name: landmark?.name ?? name,
        radius: PIN_RADIUS_PX,
        isPin: true,
      }
    );
  };
  return [
    ...(route?.stops ?? []).map((stop, index) =>
      createPin("stop", `${index + 1}`, { landmarkId: stop.landmark.id }),
    ),
    (start || lastVisit) && createPin("start", "", start ?? lastVisit, "Start"),
    end && end !== RETURN_TO_START && createPin("end", "", end, "End"),
  ].filter(Boolean);
}

function createPinLayer({ kind, text, position, name }) {
  const size = [2 * PIN_RADIUS_PX, 2 * PIN_RADIUS_PX];
  const icon = L.divIcon({
    html: createElement("span", {}, text),
    className: `pin ${kind}`,
    iconSize: size,
  });
  // Keyboard users open the same cards from the panels.
  return L.marker(position, {
    icon,
    title: name,
    keyboard: false,
    bubblingMouseEvents: true,
    zIndexOffset: 1000,
  });
}
