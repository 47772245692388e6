// Small helpers for numbers and lists.

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** @param {number} count */
export const range = count => Array.from({ length: count }, (_, index) => index);

/** @type {<Item>(items: Item[], value: (item: Item) => number) => number} */
export const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);

/** @type {<Item>(items: Iterable<Item>, value: (item: Item) => number) => Item[]} */
export const largestFirst = (items, value) => [...items].sort((a, b) => value(b) - value(a));

/** @type {<Item>(items: (Item | Absent)[]) => Item[]} */
export const present = items => items.flatMap(item => (item === false || item == null ? [] : [item]));

/**
 * Works each result out when it is first wanted.
 * @type {<Key, Value>(compute: (key: Key) => Value) => (key: Key) => Value}
 */
export const cached = compute => {
  const results = new Map();
  return key => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key);
  };
};
