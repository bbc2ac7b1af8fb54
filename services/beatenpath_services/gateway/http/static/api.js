// JSON client for GuideService. Prompts for a credential when the server requires one.

import { getById } from "./dom.js";

// Language of landmark names. Browsers on Linux may append a variant, as in "en-US@posix".
export const LANGUAGE = navigator.language.split("@")[0];
// Slightly longer than the server's default call timeout.
const TIMEOUT_MS = 35_000;
const CREDENTIAL_TYPES = {
  token: {
    name: "Access token",
    buildHeaders: (secret) => ({ authorization: `Bearer ${secret}` }),
  },
  key: { name: "Service key", buildHeaders: (secret) => ({ "x-api-key": secret }) },
};

let credentialType = null;
// Never persisted.
let authHeaders = {};
let pendingSignIn = null;

/** A failed call, with its Connect error `code` and any `obstacles` from a NoRoute detail. */
export class ApiError extends Error {
  constructor({ code, message, details = [] }) {
    super(message);
    this.code = code;
    this.obstacles =
      details.find((detail) => detail.type === "beatenpath.v1.NoRoute")?.debug.obstacles ?? [];
  }
}

/** Fetches and returns the page settings, and records the required credential type. */
export async function fetchSettings() {
  const settings = await fetchJson("settings.json", {});
  credentialType = CREDENTIAL_TYPES[settings.credential];
  return settings;
}

/**
 * Calls a GuideService `method` and returns the response. On "unauthenticated", prompts for a
 * credential and retries. Throws `ApiError` on failure, or when `signal` aborts.
 */
export async function callApi(method, request, signal) {
  for (;;) {
    const sentAuthHeaders = authHeaders;
    const headers = { "content-type": "application/json", ...sentAuthHeaders };
    try {
      const options = { method: "POST", headers, body: JSON.stringify(request), signal };
      return await fetchJson(`beatenpath.v1.GuideService/${method}`, options);
    } catch (error) {
      if (error.code !== "unauthenticated" || !credentialType) throw error;
      if (
        sentAuthHeaders === authHeaders &&
        !(await (pendingSignIn ??= promptForCredential(error)))
      )
        throw error;
    }
  }
}

/** Resolves after `delayMs` milliseconds. */
export const sleep = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

async function fetchJson(path, options) {
  const signals = [AbortSignal.timeout(TIMEOUT_MS), options.signal].filter(Boolean);
  let response, body;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.any(signals) });
    body = await response.json();
  } catch {
    const message = response
      ? `The server’s answer could not be read (HTTP ${response.status}).`
      : "The server cannot be reached. Check your connection.";
    throw new ApiError({ code: "unavailable", message });
  }
  if (!response.ok) throw new ApiError(body);
  return body;
}

/** Shows the sign-in dialog. Resolves to true if a credential was submitted. */
async function promptForCredential(error) {
  const dialog = getById("sign-in");
  const previousAuthHeaders = authHeaders;
  getById("secret-name").textContent = credentialType.name;
  getById("sign-in-reason").textContent = Object.keys(previousAuthHeaders).length
    ? error.message
    : "This server answers only callers that it knows.";
  dialog.onsubmit = (event) => {
    event.preventDefault();
    authHeaders = credentialType.buildHeaders(getById("secret").value.trim());
    dialog.close();
  };
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  getById("secret").value = "";
  pendingSignIn = null;
  return authHeaders !== previousAuthHeaders;
}
