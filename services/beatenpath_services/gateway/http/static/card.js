// The popup card with a landmark's details and actions.

import { createButton, createElement } from "./dom.js";
import { capitalise, formatCount, formatDuration, parseSeconds } from "./format.js";
import { map, toLatLng } from "./map.js";
import { hasVisited, togglePlanItem, toggleVisited, updatePlan } from "./plan.js";
import { state } from "./state.js";

const WHEELCHAIR_LABELS = {
  WHEELCHAIR_ACCESS_YES: "Wheelchair accessible",
  WHEELCHAIR_ACCESS_LIMITED: "Limited wheelchair access",
  WHEELCHAIR_ACCESS_NO: "No wheelchair access",
};

/** Opens the card of `landmark` and focuses it. Restores the previous focus on close. */
export function openCard(landmark) {
  const previouslyFocused = document.activeElement;
  const {
    id,
    name,
    visitorCount,
    typicalStay,
    categories = [],
    tags = [],
    openingHours,
    placeType,
    description,
  } = landmark;
  const createActionButton = (text, onClick, isPressed) => {
    const handleClick = (event) => {
      // Once the card is detached, Leaflet would handle this event as a map click.
      event.stopPropagation();
      map.closePopup();
      onClick();
    };
    return createButton(text, handleClick, {
      "aria-pressed": isPressed !== undefined && String(isPressed),
    });
  };
  const distinctTags = tags.filter((tag) => tag.toLowerCase() !== name.toLowerCase());
  const labels = [placeType?.replaceAll("_", " "), ...categories, ...distinctTags].filter(Boolean);
  const stayText = `typical stay ${formatDuration(parseSeconds(typicalStay))}`;
  const card = createElement(
    "div.card",
    { role: "dialog", "aria-label": name },
    createPicture(landmark),
    createElement("h2", {}, name),
    description && createElement("p.description", {}, capitalise(description)),
    createElement(
      "p",
      {},
      visitorCount ? `${formatCount(visitorCount, "visitor")} · ${stayText}` : capitalise(stayText),
    ),
    createFacts(landmark),
    createElement("p.note", {}, [...new Set(labels)].map(capitalise).join(" · ")),
    openingHours && createElement("p.note", {}, `Open ${openingHours}`),
    createLinks(landmark),
    createElement(
      "div.actions",
      {},
      createActionButton("Start here", () => updatePlan({ start: { landmarkId: id } })),
      createActionButton("End here", () => updatePlan({ end: { landmarkId: id } })),
      createActionButton("Been here", () => toggleVisited(landmark), hasVisited(id)),
      createActionButton(
        "Must visit",
        () => togglePlanItem("must", id),
        state.plan.must.includes(id),
      ),
    ),
  );
  const position = toLatLng(landmark.location);
  if (!map.getBounds().contains(position)) map.setView(position, map.getZoom(), { animate: false });
  const popup = L.popup({
    minWidth: 236,
    maxWidth: 236,
    maxHeight: map.getSize().y - 70,
    offset: [0, -2],
  });
  popup.on("remove", () => {
    // Remove the content now: Leaflet keeps it in the DOM during the fade-out.
    const hadFocus = card.contains(document.activeElement);
    card.remove();
    if (hadFocus) previouslyFocused.focus({ preventScroll: true });
  });
  popup.setLatLng(position).setContent(card).openOn(map);
  card.querySelector("button").focus({ preventScroll: true });
}

/** Lists the fee, indoor and wheelchair values that are known. */
function createFacts({ fee, indoor, wheelchair }) {
  const facts = [
    fee !== undefined && (fee ? "Entry fee" : "Free"),
    indoor !== undefined && (indoor ? "Indoors" : "Outdoors"),
    WHEELCHAIR_LABELS[wheelchair],
  ].filter(Boolean);
  const items = facts.map((fact) => createElement("li", {}, fact));
  return items.length > 0 && createElement("ul.facts", {}, items);
}

function createLinks({ website, wikidataId }) {
  const createLink = (text, href) =>
    createElement("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);
  const links = [
    isHttpUrl(website) && createLink("Website", website),
    wikidataId &&
      createLink("Wikidata", `https://www.wikidata.org/wiki/${encodeURIComponent(wikidataId)}`),
  ].filter(Boolean);
  return links.length > 0 && createElement("p.links", {}, links);
}

function createPicture({ picture: { url, author, licence, pageUrl } = {} }) {
  if (!isHttpUrl(url)) return null;
  const credit = [author, licence].filter(Boolean).join(", ");
  const figure = createElement(
    "figure",
    {},
    createElement("img", {
      src: url.replace(/^http:/i, "https:"),
      alt: "",
      error: () => figure.remove(),
    }),
    createElement(
      "figcaption",
      {},
      createElement("a", { href: isHttpUrl(pageUrl) && pageUrl, target: "_blank" }, credit),
    ),
  );
  return figure;
}

function isHttpUrl(text) {
  return /^https?:\/\//i.test(text ?? "");
}
