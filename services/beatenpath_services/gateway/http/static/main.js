// Entry point. Initialises the modules and synchronises the plan with the URL fragment.

import { fetchSettings } from "./api.js";
import { listCities, openCity } from "./cities.js";
import { initCityDataPanel } from "./city-data.js";
import { createButton, createElement, createNotice, getById, replaceChildren } from "./dom.js";
import { initDrawing } from "./drawing.js";
import { initPlanForm } from "./form.js";
import { fitViewToCity, fitViewToPositions, getRoutePositions, initMap, map } from "./map.js";
import { initMapSelection } from "./picking.js";
import { formatFragment, parseFragment } from "./plan.js";
import { initRouteRequests } from "./planning.js";
import { initRoutesPanel } from "./routes.js";
import { initSearch } from "./search.js";
import { getSelectedRoute, state, updateState, watchState } from "./state.js";
import { initTrackImport } from "./tracks.js";

// Must match page.css: from this width the Routes panel is a column instead of a tab.
const WIDE_LAYOUT = matchMedia("(min-width: 1100px)");

let settings;
let loadQueue = Promise.resolve();

/** Covers the page with `content` and makes it inert. Null hides the overlay. */
function showOverlay(content) {
  replaceChildren(getById("status-overlay"), content);
  getById("status-overlay").hidden = !content;
  for (const element of document.querySelectorAll("nav, main, .panel"))
    element.inert = Boolean(content);
}

/** Serialises loads, so that a slow one cannot overwrite a later one. */
function enqueuePlanLoad(plan) {
  loadQueue = loadQueue.then(() => loadPlan(plan));
}

async function loadPlan(plan) {
  if (plan.city === state.city?.id) {
    showOverlay(null);
    return updateState({ plan });
  }
  showOverlay(createElement("p.loading", {}, "Loading the city…"));
  const retryButton = createButton("Try again", () => enqueuePlanLoad(plan), { class: "primary" });
  try {
    if (!settings) initMap((settings = await fetchSettings()).tiles);
    if (!state.cities.some((candidate) => candidate.id === plan.city))
      updateState({ cities: await listCities() });
    const [firstCity] = state.cities;
    const city = plan.city
      ? state.cities.find((candidate) => candidate.id === plan.city)
      : firstCity;
    if (!firstCity)
      return showOverlay(
        createNotice(
          "empty",
          "No city yet",
          "Train one with “beatenpath train”, and it will appear here.",
          retryButton,
        ),
      );
    if (!city) {
      const fallbackButton = createButton(`Open ${firstCity.name}`, () => goToCity(firstCity.id), {
        class: "primary",
      });
      return showOverlay(
        createNotice(
          "error",
          "No such city",
          `This server has no city called “${plan.city}”.`,
          fallbackButton,
        ),
      );
    }
    await openCity(city, { ...plan, city: city.id });
    showOverlay(null);
  } catch (error) {
    showOverlay(createNotice("error", "The map could not be loaded", error.message, retryButton));
  }
}

function goToCity(city, start = null) {
  enqueuePlanLoad({ ...parseFragment(""), city, start });
}

function initCityMenu() {
  const menu = getById("city");
  menu.addEventListener("change", () => goToCity(menu.value));
  watchState(["plan"], () => (menu.value = state.city.id));
  watchState(["cities"], () => {
    replaceChildren(
      menu,
      state.cities.map((city) => createElement("option", { value: city.id }, city.name)),
    );
    menu.hidden = !state.cities.length;
  });
}

function initTabs() {
  for (const tabButton of document.querySelectorAll("button[data-tab]")) {
    tabButton.addEventListener("click", () =>
      updateState({ tab: tabButton.dataset.tab, selectionMode: null }),
    );
  }
  WIDE_LAYOUT.addEventListener(
    "change",
    () => state.tab === "routes" && updateState({ tab: "plan" }),
  );
  watchState(["tab", "city"], () => {
    const wasAnalysis = document.body.dataset.tab === "city";
    document.body.dataset.tab = state.tab;
    for (const tab of document.querySelectorAll("nav button"))
      tab.setAttribute("aria-current", tab.dataset.tab === state.tab);
    if (!state.city || wasAnalysis === (state.tab === "city")) return;
    map.invalidateSize();
    if (wasAnalysis && getSelectedRoute())
      fitViewToPositions(getRoutePositions(getSelectedRoute()));
    else fitViewToCity();
  });
  // In the narrow layout, a new start activates the Routes tab.
  let previousStart = null;
  watchState(["plan"], () => {
    const isNewStart = state.plan.start && state.plan.start !== previousStart;
    previousStart = state.plan.start;
    if (isNewStart && !WIDE_LAYOUT.matches) updateState({ tab: "routes" });
  });
}

initDrawing();
initMapSelection();
initCityMenu();
initTabs();
initPlanForm(goToCity);
initSearch();
initTrackImport();
initRoutesPanel(goToCity);
initCityDataPanel();
initRouteRequests();
watchState(["plan"], () => history.replaceState(null, "", formatFragment(state.plan)));
addEventListener("hashchange", () => enqueuePlanLoad(parseFragment(location.hash)));
enqueuePlanLoad(parseFragment(location.hash));
