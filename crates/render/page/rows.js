// A scrolling list of code in which one row is chosen.
//
// In a long list, rows are made a chunk at a time, as they come near. Until then a chunk holds its rows' plain text,
// so that the browser's own search finds it.

import { append, fill, h, handleKey } from "page/dom.js";
import { clamp, range } from "page/lists.js";

/** These two match the style sheet. */
const ROW_HEIGHT = 21;
const HEADER_HEIGHT = 40;
const CHUNK_ROWS = 200;
const CHUNKS_MADE_AT_ONCE = 3;
const PAGE_ROWS = 20;

/**
 * @param {object} list
 * @param {string} list.name
 * @param {string} list.label
 * @param {Part} list.header
 * @param {string[]} list.texts Each row's plain text.
 * @param {(index: number) => HTMLElement} list.draw
 * @param {(index: number) => void} list.onChoose
 */
export function rowList({ name, label, header, texts, draw, onChoose }) {
  const count = texts.length;
  const chunks = range(Math.ceil(count / CHUNK_ROWS)).map(chunk => {
    const own = texts.slice(chunk * CHUNK_ROWS, (chunk + 1) * CHUNK_ROWS);
    return h(".chunk", { role: "presentation", style: `height: ${ROW_HEIGHT * own.length}px` }, own.join("\n"));
  });
  const rows = h(".rows", { role: "listbox", tabindex: 0, "aria-label": label }, chunks);
  const element = h(".pane." + name, { "data-scroll": name }, header, rows);
  /** @type {Map<number, HTMLElement>} */
  const made = new Map();
  /** @type {number | undefined} */
  let chosen;
  /** @type {Set<number>} */
  let related = new Set();

  /** @type {(row: HTMLElement, index: number) => void} */
  function paint(row, index) {
    row.ariaSelected = String(index === chosen);
    row.classList.toggle("related", related.has(index));
  }
  /** @param {number} chunk */
  function make(chunk) {
    const first = chunk * CHUNK_ROWS;
    if (made.has(first)) return;
    const drawn = range(Math.min(CHUNK_ROWS, count - first)).map(offset => {
      const index = first + offset;
      const row = append(draw(index), { role: "option", id: `${name}-${index}`, onclick: () => onChoose(index) });
      paint(row, index);
      made.set(index, row);
      return row;
    });
    fill(chunks[chunk], drawn);
  }
  /** @type {(index: number, isJump: boolean) => void} */
  function reveal(index, isJump) {
    const top = index * ROW_HEIGHT;
    const room = element.clientHeight - HEADER_HEIGHT;
    const overshoot = Math.max(top + ROW_HEIGHT - room - element.scrollTop, 0) + Math.min(top - element.scrollTop, 0);
    const isFar = isJump || Math.abs(overshoot) > 2 * ROW_HEIGHT;
    element.scrollTop = isFar ? top - room / 2 : element.scrollTop + overshoot;
    make(Math.floor(index / CHUNK_ROWS));
  }
  /** @param {number} by */
  function move(by) {
    const from = chosen ?? ([...related].at(0) ?? 0) - Math.sign(by);
    if (count) onChoose(clamp(from + by, 0, count - 1));
  }

  const watcher = new IntersectionObserver(
    entries => {
      for (const entry of entries) if (entry.isIntersecting) make(chunks.findIndex(chunk => chunk === entry.target));
    },
    { root: element, rootMargin: "1000px" },
  );
  chunks.forEach((chunk, index) => (index < CHUNKS_MADE_AT_ONCE ? make(index) : watcher.observe(chunk)));
  const keys = {
    ArrowUp: () => move(-1),
    ArrowDown: () => move(1),
    PageUp: () => move(-PAGE_ROWS),
    PageDown: () => move(PAGE_ROWS),
    Home: () => move(-count),
    End: () => move(count),
  };
  rows.addEventListener("keydown", event => handleKey(event, keys));

  /**
   * `others` go with the other list's choice, the one to reveal first.
   * @type {(index: number | undefined, others?: number[]) => void}
   */
  function show(index, others = []) {
    const isFirstTime = chosen === undefined && !related.size;
    chosen = index;
    related = new Set(others);
    const first = index ?? others.at(0);
    if (first !== undefined && first >= 0 && first < count) reveal(first, isFirstTime);
    made.forEach(paint);
    rows.setAttribute("aria-activedescendant", index === undefined ? "" : `${name}-${index}`);
  }
  return { element, show };
}
