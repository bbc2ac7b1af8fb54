// Landmark search by name.

import { sleep } from "./api.js";
import { openCard } from "./card.js";
import { findLandmarks } from "./cities.js";
import { createButton, createElement, getById, replaceChildren } from "./dom.js";

const MAX_RESULTS = 6;
const DEBOUNCE_MS = 250;

/** Binds the search field: typing lists the matches, and Enter opens the first. */
export function initSearch() {
  const [input, resultList] = [getById("search"), getById("search-results")];
  let abortController = new AbortController();
  const selectLandmark = (landmark) => {
    input.value = "";
    input.focus({ preventScroll: true });
    resultList.replaceChildren();
    openCard(landmark);
  };
  const runSearch = async (delayMs) => {
    abortController.abort();
    const { signal } = (abortController = new AbortController());
    const query = input.value.trim();
    if (!query) return resultList.replaceChildren();
    await sleep(delayMs);
    try {
      const matches = await findLandmarks({ query, pageSize: MAX_RESULTS }, signal);
      const rows = matches.map((landmark) =>
        createElement(
          "li",
          {},
          createButton(landmark.name, () => selectLandmark(landmark)),
        ),
      );
      replaceChildren(
        resultList,
        rows.length ? rows : createElement("li.note", {}, "No landmark has that name."),
      );
      return matches[0];
    } catch (error) {
      if (!signal.aborted)
        replaceChildren(resultList, createElement("li.note.error", {}, error.message));
    }
  };
  input.addEventListener("input", () => runSearch(DEBOUNCE_MS));
  input.addEventListener("keydown", async ({ key }) => {
    const bestMatch = key === "Enter" && (await runSearch(0));
    if (bestMatch) selectLandmark(bestMatch);
  });
}
