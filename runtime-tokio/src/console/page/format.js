// Figures and users' text, in the form in which people read them.

const NONE = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} number */
export function count(number) {
  return typeof number === "number" ? whole.format(number) : NONE;
}

/** For where there is little room. @param {Figure} number */
export function brief(number) {
  if (typeof number !== "number") return NONE;
  return number < 10 ? String(Math.round(number * 10) / 10) : number < 10_000 ? count(number) : short.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {Figure} perSecond */
export function rate(perSecond) {
  return typeof perSecond === "number" ? `${brief(perSecond)}/s` : NONE;
}

/** @param {Figure} size */
export function bytes(size) {
  if (typeof size !== "number") return NONE;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  const value = size / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {Figure} milliseconds */
export function duration(milliseconds) {
  if (typeof milliseconds !== "number") return NONE;
  if (milliseconds < 1000) return `${brief(milliseconds)} ms`;
  const seconds = Math.floor(milliseconds / 1000);
  const [minutes, hours, days] = [Math.floor(seconds / 60), Math.floor(seconds / 3600), Math.floor(seconds / 86_400)];
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${seconds} s`;
}

/** How long something has been away, in no finer steps than the page is refreshed in. @param {Figure} milliseconds */
export function absence(milliseconds) {
  return typeof milliseconds === "number" ? ` for ${duration(Math.max(1000, milliseconds))}` : "";
}

/** @param {Figure} milliseconds */
export function ago(milliseconds) {
  if (typeof milliseconds !== "number") return "never";
  return milliseconds < 1000 ? "just now" : `${duration(milliseconds)} ago`;
}

/** Turns a name of the API, such as `slow_subscriber`, into words. @param {string} name */
export function words(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll(/[_-]/g, " ");
}

/**
 * Spells out the characters that are invisible or reorder their neighbours, by which one name could pass for another.
 * @param {string} text
 * @param {string} keep Those to leave as they are.
 */
export function visible(text, keep = "") {
  return text.replaceAll(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    keep.includes(character) ? character : `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}
