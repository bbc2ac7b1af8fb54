// The City data panel: data sufficiency, topics, frequent paths and dropped rows.

import { loadCityDescription } from "./cities.js";
import { createBar, createElement, createRetryNotice, getById, replaceChildren } from "./dom.js";
import { capitalise, formatCount, formatNumber, formatPercent } from "./format.js";
import { fitViewToCity, fitViewToPositions, toLatLng } from "./map.js";
import { state, updateState, watchState } from "./state.js";

const TOPIC_COLOURS = [
  "#0072b2",
  "#d55e00",
  "#009e73",
  "#cc79a7",
  "#e69f00",
  "#56b4e9",
  "#7b52ab",
  "#8a9a1f",
  "#b0243a",
  "#44546a",
];
const MAX_LISTED_PATHS = 5;
// A held-out gain is significant above this many standard errors.
const SIGNIFICANT_STANDARD_ERRORS = 2;

/** Returns the CSS colour of the topic at `index`. */
export const getTopicColour = (index) => TOPIC_COLOURS[index % TOPIC_COLOURS.length];

/** Renders the panel whenever the description or the selected topic changes. */
export function initCityDataPanel() {
  watchState(["description", "topic"], () => {
    const { description } = state;
    const panel = getById("city-data");
    if (!description)
      replaceChildren(panel, createElement("div.skeleton"), createElement("div.skeleton.tall"));
    else if (description.error)
      replaceChildren(panel, createRetryNotice(description.error.message, loadCityDescription));
    else
      replaceChildren(
        panel,
        createSufficiencySection(description.training),
        createTopicsSection(description.topics),
        createPathsSection(description.paths),
        createDroppedRowsSection(description.training),
        createVersionNote(description),
      );
  });
}

function createSufficiencySection({
  peopleCount,
  tripCount,
  visitCount,
  moveCount = 0,
  movesNeeded,
  heldOut,
}) {
  const isSufficient = Number(moveCount) >= Number(movesNeeded);
  const movesText = `${formatCount(moveCount, "move")} between ${formatCount(state.city.landmarkCount, "landmark")}; ${formatNumber(movesNeeded)} are needed.`;
  const statistics = { People: peopleCount, Trips: tripCount, Visits: visitCount };
  return createElement(
    "section",
    {},
    createElement(
      `div.sufficiency.${isSufficient ? "sufficient" : "insufficient"}`,
      {},
      createElement("h2", {}, isSufficient ? "Enough data" : "Too little data"),
      createElement(
        "p",
        {},
        movesText,
        !isSufficient && " Routes follow distance and popularity more than people’s habits.",
      ),
      createElement("p", {}, formatHeldOutScore(heldOut)),
    ),
    createElement(
      "dl.statistics",
      {},
      Object.entries(statistics).map(([name, value]) =>
        createElement(
          "div",
          {},
          createElement("dt", {}, name),
          createElement("dd", {}, formatNumber(value)),
        ),
      ),
    ),
  );
}

function formatHeldOutScore(heldOut) {
  if (!heldOut) return "There were too few people to test it on.";
  const { natsPerMove = 0, standardError = 0 } = heldOut;
  if (natsPerMove <= SIGNIFICANT_STANDARD_ERRORS * standardError)
    return "On people held out, it is not clearly better than popularity alone.";
  return `On people held out, it gives the true next stop ${Math.exp(natsPerMove).toFixed(1)} times the probability that popularity does.`;
}

function createTopicsSection(topics) {
  const maxWeight = topics[0]?.weight;
  const createRow = ({ label, weight }, index) =>
    createElement(
      "button.metric",
      {
        type: "button",
        name: `topic ${index}`,
        "aria-pressed": String(state.topic === index),
        click: () => selectTopic(state.topic === index ? null : index),
      },
      createElement(
        "span.space-between",
        {},
        createElement("span", {}, label),
        createElement("b", {}, formatPercent(weight)),
      ),
      createBar(weight / maxWeight, getTopicColour(index)),
    );
  const note = topics.length
    ? "By share of visits. Choose one to see its landmarks."
    : "No taste is shared by enough people.";
  return createElement(
    "section",
    {},
    createElement("h2", {}, "Topics"),
    createElement("p.note", {}, note),
    topics.map(createRow),
  );
}

function selectTopic(topicIndex) {
  updateState({ topic: topicIndex });
  const landmarks = state.description.topics[topicIndex]?.landmarkIds.map((id) =>
    state.landmarks.get(id),
  );
  if (landmarks)
    fitViewToPositions(landmarks.filter(Boolean).map((landmark) => toLatLng(landmark.location)));
  else fitViewToCity();
}

function createPathsSection(paths) {
  const getName = (id) => state.landmarks.get(id)?.name ?? id;
  const note = paths.length
    ? "Wider lines carry more people. None has fewer than 3."
    : "No move was made by 3 people or more.";
  const rows = paths
    .slice(0, MAX_LISTED_PATHS)
    .map((path) => [
      `${getName(path.fromLandmarkId)} → ${getName(path.toLandmarkId)}`,
      path.peopleCount,
    ]);
  return createElement(
    "section",
    {},
    createElement("h2", {}, "Beaten paths"),
    createElement("p.note", {}, note),
    createTable(rows),
  );
}

function createDroppedRowsSection({ rowsUsed, droppedRows = [] }) {
  const droppedCount = droppedRows.reduce((sum, row) => sum + Number(row.count ?? 0), 0);
  return createElement(
    "section",
    {},
    createElement("h2", {}, "What training dropped"),
    createElement(
      "p.note",
      {},
      `It used ${formatCount(rowsUsed, "row")} and dropped ${droppedCount ? formatNumber(droppedCount) : "none"}.`,
    ),
    createTable(droppedRows.map((row) => [capitalise(row.reason), row.count])),
  );
}

function createTable(rows) {
  return createElement(
    "table",
    {},
    rows.map(([name, value]) =>
      createElement(
        "tr",
        {},
        createElement("th", { scope: "row" }, name),
        createElement("td", {}, formatNumber(value)),
      ),
    ),
  );
}

function createVersionNote({ modelVersion }) {
  return createElement("p.note", {}, `Version ${modelVersion}`);
}
