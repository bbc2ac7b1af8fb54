// DOM helpers. Strings are inserted only as text nodes, so data cannot inject markup.

/** Returns the element with `id`, or null. */
export const getById = (id) => document.getElementById(id);

/**
 * Creates an element from a `selector` such as "p.note". Function-valued `attributes` become event
 * listeners. Falsy attributes and `children` are omitted.
 */
export function createElement(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name === "style")
      for (const declaration of Object.entries(value)) element.style.setProperty(...declaration);
    else if (value) element.setAttribute(name, value);
  }
  element.append(...flattenChildren(children));
  return element;
}

/** Creates a non-submitting button that calls `onClick`. */
export function createButton(text, onClick, attributes = {}) {
  return createElement("button", { type: "button", click: onClick, ...attributes }, text);
}

/**
 * Replaces the children of `parent`. If one of its buttons had focus, moves the focus to the new
 * button with the same name or index.
 */
export function replaceChildren(parent, ...children) {
  const getButtons = () => [...parent.querySelectorAll("button")];
  const focused = document.activeElement;
  const focusIndex = getButtons().indexOf(focused);
  parent.replaceChildren(...flattenChildren(children));
  if (focusIndex < 0) return;
  const buttons = getButtons();
  const sameNameButton = buttons.find((button) => button.name && button.name === focused.name);
  const fallbackControl = parent.parentElement.querySelector("button, input");
  (sameNameButton ?? buttons[focusIndex] ?? buttons.at(-1) ?? fallbackControl)?.focus({
    preventScroll: true,
  });
}

/** Creates a horizontal bar that is filled to `share`, from 0 to 1. */
export function createBar(share, colour = "var(--teal)") {
  return createElement("span.bar", { style: { "--share": `${100 * share}%`, "--colour": colour } });
}

/** Creates a panel-sized message with `actions` buttons. `kind` is "empty" or "error". */
export function createNotice(kind, title, text, ...actions) {
  return createElement(
    `div.notice.${kind}`,
    { role: kind === "error" && "alert" },
    createElement("h2", {}, title),
    createElement("p", {}, text),
    createElement("div.row", {}, actions),
  );
}

/** Creates an error notice for a transient failure, with a button that calls `onRetry`. */
export function createRetryNotice(message, onRetry) {
  const retryButton = createButton("Try again", onRetry, { class: "primary" });
  return createNotice("error", "No answer just now", message, retryButton);
}

/** Sets the text and the error style of the element with `id`. */
export function setStatusText(id, text, isError = false) {
  getById(id).textContent = text;
  getById(id).classList.toggle("error", isError);
}

function flattenChildren(children) {
  return children.flat(Infinity).filter(Boolean);
}
