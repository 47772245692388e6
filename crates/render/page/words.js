// Numbers and sentences as the page writes them.

import { clamp } from "page/lists.js";

/** @type {(options: Intl.NumberFormatOptions) => (value: number) => string} */
const formatter = options => new Intl.NumberFormat("en", options).format;
export const number = formatter({ maximumFractionDigits: 0 });
export const decimal = formatter({ maximumFractionDigits: 2 });
export const rounded = formatter({ maximumSignificantDigits: 3 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });

/**
 * A half goes to the even neighbour, as in the sentences that Rust writes.
 * @param {number} value
 */
const nearestWhole = value => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));

/** @param {number} share */
export const percent = share => (share > 0 && share <= 0.005 ? "<1%" : `${nearestWhole(100 * share)}%`);

/** @param {string} noun */
export const plural = noun => noun + (/(s|ch)$/.test(noun) ? "es" : "s");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${count === 1 ? noun : plural(noun)}`;

/** @param {string[]} items */
export const list = items => new Intl.ListFormat("en-GB").format(items);

/**
 * A sentence that starts with a name, such as cudaFree, is left as it is.
 * @param {string} sentence
 */
export const capital = sentence =>
  sentence.replace(/^(?!warpsight|printf|nvcc)[a-z](?=[a-z'-]*([ ,:]|$))/, letter => letter.toUpperCase());

/** @param {string} path */
export const baseName = path => path.slice(path.lastIndexOf("/") + 1);

/** @type {(name: string, most: number) => string} */
export const shortened = (name, most) => (name.length > most ? name.slice(0, Math.max(0, most - 1)) + "…" : name);

/** @param {number | null} offset */
export const hex = offset => offset?.toString(16).padStart(4, "0") ?? "";

/** @param {Dimensions} sizes */
export function dimensions(sizes) {
  const last = sizes.findLastIndex(size => size !== 1);
  return sizes.slice(0, Math.max(0, last) + 1).join("×");
}

/** @type {(value: number, units: string[]) => string} */
function scaled(value, units) {
  // 999.6 rounds up, and so belongs to the next unit.
  const power = clamp(Math.floor(Math.log10(value * 1.0005) / 3) || 0, 0, units.length - 1);
  return `${rounded(value / 1000 ** power)} ${units[power]}`;
}

export const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** @param {number} nanoseconds */
export const duration = nanoseconds => scaled(nanoseconds, TIME_UNITS);

/** @param {number} bytes */
export const size = bytes => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);

/** @param {number} value */
export const prefixed = value => scaled(value, ["", "k", "M", "G", "T", "P"]);

/**
 * "lanes 0–3 and 7"
 * @param {number[]} lanes
 */
export function laneList(lanes) {
  const distinct = [...new Set(lanes)].sort((a, b) => a - b);
  /** @type {Span[]} */
  const runs = [];
  for (const lane of distinct) {
    const run = runs.at(-1);
    if (run?.[1] === lane - 1) run[1] = lane;
    else runs.push([lane, lane]);
  }
  const names = runs.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`));
  return `${distinct.length === 1 ? "lane" : "lanes"} ${list(names)}`;
}
