// Greedy label placement that avoids other labels, markers and the route.

import { createElement } from "./dom.js";
import { map } from "./map.js";

// Must match `.label` in map.css.
const FONTS = { regular: "500 11.5px", bold: "700 13px" };
const HEIGHT_PX = 16;
const GAP_PX = 2;
const MAX_WIDTH_PX = 190;
const AREA_PER_LABEL_PX = 9000;
// Labels of this many top-ranked markers may overlap a lower-ranked marker.
const PRIORITY_MARKER_COUNT = 8;

const canvasContext = document.createElement("canvas").getContext("2d");

/**
 * Returns a Leaflet layer for each label that fits. `markers` are `{position, radius, name, isPin}`
 * in priority order; those without a `name` get no label.
 */
export function createLabelLayers(markers, routePositions) {
  const size = map.getSize();
  const fontFamily = getComputedStyle(document.body).fontFamily;
  const projectedMarkers = markers.map((marker) => ({
    ...marker,
    point: map.latLngToContainerPoint(marker.position),
  }));
  const routePoints = routePositions.map((position) => map.latLngToContainerPoint(position));
  const viewBounds = L.bounds([0, 0], size);
  const occupiedBoxes = [
    ...getControlBoxes(),
    ...projectedMarkers
      .filter((marker, rank) => marker.isPin || rank < PRIORITY_MARKER_COUNT)
      .map(getMarkerBox),
  ];
  const markerBoxes = projectedMarkers.map(getMarkerBox);
  const countRouteCrossings = (box) =>
    routePoints.filter(
      (legEnd, legIndex) =>
        legIndex && L.LineUtil.clipSegment(routePoints[legIndex - 1], legEnd, box),
    ).length;
  const computeOverlapCost = (box) =>
    markerBoxes.filter((markerBox) => markerBox.overlaps(box)).length +
    2 * countRouteCrossings(box);
  const labels = [];
  for (const [rank, { position, point, radius, name, isPin }] of projectedMarkers.entries()) {
    if (!name || (!isPin && labels.length > (size.x * size.y) / AREA_PER_LABEL_PX)) continue;
    canvasContext.font = `${FONTS[isPin ? "bold" : "regular"]} ${fontFamily}`;
    const width = Math.min(Math.ceil(canvasContext.measureText(name).width) + 2, MAX_WIDTH_PX);
    const [bestCandidate] = getLabelOffsets(radius + GAP_PX, width, isPin)
      .map((offset) => L.bounds(point.add(offset), point.add(offset).add([width, HEIGHT_PX])))
      .filter(
        (box) => viewBounds.contains(box) && !occupiedBoxes.some((other) => other.overlaps(box)),
      )
      .map((box) => ({ box, overlapCost: computeOverlapCost(box) }))
      .sort((a, b) => a.overlapCost - b.overlapCost);
    if (
      !bestCandidate ||
      (!isPin && bestCandidate.overlapCost > (rank < PRIORITY_MARKER_COUNT ? 1 : 0))
    )
      continue;
    occupiedBoxes.push(bestCandidate.box);
    const icon = L.divIcon({
      html: createElement("span", {}, name),
      className: isPin ? "label bold" : "label",
      iconSize: [width, HEIGHT_PX],
      iconAnchor: point.subtract(bestCandidate.box.min),
    });
    labels.push(L.marker(position, { icon, interactive: false, keyboard: false }));
  }
  return labels;
}

function getMarkerBox({ point, radius }) {
  // Shrink the box, because its corners extend beyond the circle.
  const halfSize = [0.8 * radius, 0.8 * radius];
  return L.bounds(point.subtract(halfSize), point.add(halfSize));
}

function getControlBoxes() {
  const { left, top } = map.getContainer().getBoundingClientRect();
  return [...document.querySelectorAll(".leaflet-control, #hint")]
    .map((control) => control.getBoundingClientRect())
    .map((box) => L.bounds([box.left - left, box.top - top], [box.right - left, box.bottom - top]));
}

/**
 * Returns candidate offsets from a marker's centre to its label's top left corner. Only pins use
 * `includeCorners`: a diagonal label is ambiguous beside a circle.
 */
function getLabelOffsets(clearancePx, width, includeCorners) {
  const [centredY, aboveY] = [-HEIGHT_PX / 2, -clearancePx - HEIGHT_PX];
  const sides = [
    [clearancePx, centredY],
    [-clearancePx - width, centredY],
    [-width / 2, clearancePx],
    [-width / 2, aboveY],
  ];
  const corners = [
    [0, clearancePx],
    [0, aboveY],
    [-width, clearancePx],
    [-width, aboveY],
  ];
  return includeCorners ? [...sides, ...corners] : sides;
}
