// A view's address, such as `#kernel=0&tab=source&line=12`: writing one, and reading its parts.

import { h } from "page/dom.js";

/** Its message says what the report lacks. */
export class BadAddress extends Error {}

/** @param {Target} target */
export function address(target) {
  const given = Object.entries(target).filter(([, value]) => value != null);
  const parts = given.map(([key, value]) => (value === "" ? key : new URLSearchParams({ [key]: String(value) })));
  return "#" + parts.join("&");
}

/** @type {(hash: string) => Place} */
export const parse = hash => Object.fromEntries(new URLSearchParams(hash.slice(1)));

/** @type {(target: Target, ...parts: Part[]) => HTMLAnchorElement} */
export const link = (target, ...parts) => h("a", { href: address(target) }, parts);

/**
 * Each of these three gives undefined if the address does not have the key.
 * @type {(place: Place, key: string, least: number, most: number) => number | undefined}
 */
export function numberIn(place, key, least, most) {
  const value = place[key];
  if (value === undefined) return undefined;
  if (/^\d+$/.test(value) && +value >= least && +value <= most) return +value;
  const known = most < least ? "There is none here" : `The numbers go from ${least} to ${most}`;
  throw new BadAddress(`There is no \`${key}=${value}\`. ${known}.`);
}

/** @type {<Item>(place: Place, key: string, items: Item[]) => Item | undefined} */
export function itemIn(place, key, items) {
  const index = numberIn(place, key, 0, items.length - 1);
  return index === undefined ? undefined : items[index];
}

/** @type {(place: Place, key: string, names: string[]) => string | undefined} */
export function nameIn(place, key, names) {
  const value = place[key] || undefined;
  if (value === undefined || names.includes(value)) return value;
  throw new BadAddress(`There is no \`${key}=${value}\`.`);
}
