// Formats numbers and times. Protobuf JSON omits zeros, so undefined is treated as 0.

/** Converts a protobuf JSON duration, such as "90s", to seconds. */
export const parseSeconds = (duration) => Number.parseFloat(duration ?? "0");

/** Formats `value` with thousands separators. */
export const formatNumber = (value = 0) => Number(value).toLocaleString("en");

/** Formats `share`, from 0 to 1, as a whole percentage. */
export const formatPercent = (share = 0) => `${Math.round(100 * share)}%`;

/** Formats `value` and `noun`, pluralised with "s", as in "3 stops". */
export const formatCount = (value = 0, noun) =>
  `${formatNumber(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;

/** Converts the first character of `text` to upper case. */
export const capitalise = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Formats `totalSeconds` as in "1 h 5 min". A positive duration is at least "1 min". */
export function formatDuration(totalSeconds) {
  const minutes = Math.max(Math.round(totalSeconds / 60), totalSeconds > 0 ? 1 : 0);
  const hours = Math.floor(minutes / 60);
  if (!hours) return `${minutes} min`;
  return minutes % 60 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
}

/** Formats `metres` to the nearest 10 m, or from 1 km to the nearest 0.1 km. */
export function formatDistance(metres = 0) {
  return metres < 995 ? `${10 * Math.round(metres / 10)} m` : `${(metres / 1000).toFixed(1)} km`;
}

/**
 * Formats `elapsedSeconds` after `departureTime` as a time of day in `timeZone`. Without a
 * `departureTime`, formats the elapsed time, as in "1:05".
 */
export function formatTime(elapsedSeconds, departureTime, timeZone) {
  if (departureTime) {
    const instant = new Date(Date.parse(departureTime) + 1000 * elapsedSeconds);
    return instant.toLocaleTimeString("en-GB", { timeZone, timeStyle: "short" });
  }
  const minutes = Math.round(elapsedSeconds / 60);
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
}

/** Converts `localTime` in `timeZone`, such as "2026-05-01T09:00", to an ISO 8601 UTC time. */
export function convertLocalTimeToUtc(timeZone, localTime) {
  const localMs = Date.parse(`${localTime}Z`);
  // The Swedish locale formats as ISO 8601, with a space in place of the T.
  const toLocalMs = (utcMs) =>
    Date.parse(`${new Date(utcMs).toLocaleString("sv", { timeZone }).replace(" ", "T")}Z`);
  // The first estimate may be on the other side of a UTC offset transition.
  const estimatedUtcMs = 2 * localMs - toLocalMs(localMs);
  return new Date(estimatedUtcMs + localMs - toLocalMs(estimatedUtcMs)).toISOString();
}
