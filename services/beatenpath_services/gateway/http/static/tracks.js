// Imports track files. They are parsed in the browser, and only fixes and visits are uploaded.

import { callApi, LANGUAGE } from "./api.js";
import { getById, setStatusText } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { parseGpx } from "./gpx.js";
import { state, updateState } from "./state.js";

// About a week at one fix per second. The whole file is held in memory as a DOM tree.
const MAX_BYTES = 64 * 2 ** 20;
// About 2.5 MB of JSON, which a slow connection can send within the server's timeout.
const FIXES_PER_CALL = 20_000;
const UNSUPPORTED_FORMAT_MESSAGE =
  "is not GPX. For other formats, run “beatenpath match FILE --city ID --json” and drop what it prints.";

/** Binds the file input and the drag-and-drop handlers. */
export function initTrackImport() {
  const [input, overlay] = [getById("track"), getById("drop-zone")];
  getById("open-track").addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    importFiles([...input.files]);
    input.value = "";
  });
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    overlay.hidden = !state.city;
  });
  overlay.addEventListener("dragleave", () => (overlay.hidden = true));
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    overlay.hidden = true;
    if (state.city) importFiles([...event.dataTransfer.files]);
  });
}

async function importFiles(files) {
  updateState({ tab: "plan" });
  const messages = [];
  let hasFailed = false;
  for (const file of files) {
    setStatusText("history-note", `Reading ${file.name}…`);
    try {
      messages.push(`${file.name}: ${await importHistory(parseHistory(await readText(file)))}`);
    } catch (error) {
      messages.push(`${file.name}: ${error.message}`);
      hasFailed = true;
    }
  }
  setStatusText("history-note", messages.join("\n"), hasFailed);
  getById("history-note").scrollIntoView({ block: "nearest" });
}

async function readText(file) {
  const sizeLimitError = new Error(`is over the limit of ${MAX_BYTES / 2 ** 20} MB.`);
  if (file.size > MAX_BYTES) throw sizeLimitError;
  const [firstByte, secondByte] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const isGzip = firstByte === 0x1f && secondByte === 0x8b;
  const reader = (
    isGzip ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream()
  ).getReader();
  const chunks = [];
  for (let byteCount = 0; ;) {
    const { value } = await reader
      .read()
      .catch(() => Promise.reject(new Error("is damaged or cut short.")));
    if (!value) break;
    if ((byteCount += value.length) > MAX_BYTES) throw sizeLimitError;
    chunks.push(value);
  }
  // Unlike Blob.text, FileReader detects the encoding from a byte order mark.
  const decoder = new FileReader();
  decoder.readAsText(new Blob(chunks));
  await new Promise((resolve) => (decoder.onloadend = resolve));
  return decoder.result.trim();
}

/** Parses GPX, or the JSON of a `History` or `MatchHistoryResponse`, into `{fixes, visits}`. */
function parseHistory(text) {
  if (!text) throw new Error("is empty.");
  if (text.startsWith("<")) {
    const fixes = parseGpx(text);
    if (fixes) return { fixes, visits: [] };
  } else if (text.startsWith("{")) {
    const { fixes = [], visits = [], modelVersion } = parseJson(text);
    if (
      Array.isArray(fixes) &&
      Array.isArray(visits) &&
      (fixes.length || visits.length || modelVersion)
    ) {
      return { fixes, visits };
    }
  }
  throw new Error(UNSUPPORTED_FORMAT_MESSAGE);
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(UNSUPPORTED_FORMAT_MESSAGE);
  }
}

/** Matches `fixes` in chunks, merges the visits into the history, and returns a summary. */
async function importHistory({ fixes, visits }) {
  const { city } = state;
  // MatchHistory requires the chunks in chronological order.
  const sortedFixes = fixes
    .map((fix) => [Date.parse(fix?.time) || 0, fix])
    .sort(([a], [b]) => a - b)
    .map(([, fix]) => fix);
  let response = { visits };
  let rejectedCount = 0;
  let offset = 0;
  do {
    const history = {
      visits: response.visits,
      continuation: response.continuation,
      fixes: sortedFixes.slice(offset, offset + FIXES_PER_CALL),
    };
    response = await callApi("MatchHistory", { city: city.id, history, language: LANGUAGE });
    for (const rejected of response.rejectedFixes ?? []) rejectedCount += rejected.count;
  } while ((offset += FIXES_PER_CALL) < sortedFixes.length);

  const matchedVisits = (response.visits ?? []).filter(
    (visit) => (visit.city || city.id) === city.id,
  );
  if (matchedVisits.length && city === state.city) {
    const isMatched = (existingVisit) =>
      matchedVisits.some(
        (visit) =>
          visit.landmarkId === existingVisit.landmarkId &&
          visit.arriveTime === existingVisit.arriveTime,
      );
    const mergedVisits = [
      ...state.history.filter((existingVisit) => !isMatched(existingVisit)),
      ...matchedVisits,
    ];
    const allHaveTimes = mergedVisits.every((visit) => visit.arriveTime);
    updateState({
      history: allHaveTimes
        ? mergedVisits.sort((a, b) => Date.parse(a.arriveTime) - Date.parse(b.arriveTime))
        : mergedVisits,
    });
  }
  const summary = matchedVisits.length
    ? formatCount(matchedVisits.length, "visit")
    : `no stay at a landmark of ${city.name}`;
  if (!fixes.length) return `${summary}.`;
  return `${summary} in ${formatCount(fixes.length, "point")}${rejectedCount ? `, of which ${formatNumber(rejectedCount)} could not be used` : ""}.`;
}
