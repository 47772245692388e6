// Keeps the reader's place. What was chosen in a view is in its address, so it survives a link, Back and a reload.
// Scroll positions and what was unfolded are in the history's entry.

import { address, parse } from "page/address.js";

/** In milliseconds. Browsers refuse to rewrite the history much more often. */
const PAUSE = 150;

/** @typedef {{page: number, scrolled: Record<string, Span>, unfolded: Record<string, boolean>}} Layout */

/** @type {Map<string, {target: Target, layout: Layout}>} */
const lastVisits = new Map();
/** @type {Target} */
let current = {};
let shownHash = "";
let pause = 0;
let isUnsaved = false;

/** Tells of each change of the address that is not a change of view. */
export const changes = new EventTarget();

/**
 * Addresses that differ only in what is chosen are of one view.
 * @param {Target} target
 */
function viewOf(target) {
  if (target.kernel != null) return address({ kernel: target.kernel, tab: target.tab });
  const key = Object.keys(target)[0];
  return ["finding", "search", "file"].includes(key) ? address({ [key]: target[key] }) : key;
}

/** @type {(selector: string) => HTMLElement[]} */
const all = selector => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector))];
const folds = () => /** @type {HTMLDetailsElement[]} */ (all("details[data-name]"));

/** @returns {Layout} */
function readLayout() {
  return {
    page: scrollY,
    scrolled: Object.fromEntries(
      all("[data-scroll]").map(pane => [pane.dataset.scroll, [pane.scrollLeft, pane.scrollTop]]),
    ),
    unfolded: Object.fromEntries(folds().map(details => [details.dataset.name, details.open])),
  };
}

/** @param {Layout} layout */
function applyLayout(layout) {
  for (const details of folds()) {
    details.open = layout.unfolded[details.dataset.name ?? ""] ?? details.open;
    // Its content must be there before the page can scroll to it.
    if (details.open) details.dispatchEvent(new Event("toggle"));
  }
  for (const pane of all("[data-scroll]")) {
    const position = layout.scrolled[pane.dataset.scroll ?? ""];
    if (position) pane.scrollTo(...position);
  }
  scrollTo(0, layout.page);
}

function save() {
  isUnsaved = false;
  // The browser may be at another entry already, of which it has yet to tell.
  if (location.hash !== shownHash) return;
  const layout = readLayout();
  history.replaceState(layout, "", address(current));
  shownHash = location.hash;
  lastVisits.set(viewOf(current), { target: current, layout });
  changes.dispatchEvent(new Event("change"));
}

function saveSoon() {
  isUnsaved = true;
  if (pause) return;
  save();
  pause = setTimeout(() => {
    pause = 0;
    if (isUnsaved) saveSoon();
  }, PAUSE);
}

/**
 * Changes parts of the current address, and adds no entry to the history.
 * @param {Target} parts
 */
export function remember(parts) {
  current = { ...current, ...parts };
  saveSoon();
}

/**
 * A view as the reader last left it.
 * @param {Target} target
 */
export const asLastLeft = target => lastVisits.get(viewOf(target))?.target ?? target;

export const currentPlace = () => parse(address(current));

/**
 * Shows the view of the present address, and of each later one.
 * @param {(place: Place) => void} show
 */
export function follow(show) {
  function enter() {
    const place = parse(location.hash);
    current = place;
    shownHash = location.hash;
    isUnsaved = false;
    const last = lastVisits.get(viewOf(place));
    const isReturn = last && place.finding == null && address(last.target) === address(place);
    const layout = history.state ?? (isReturn ? last.layout : null);
    show(place);
    // This comes after the view's own first scrolling, which also waits for it to be on the page.
    queueMicrotask(() => (layout ? applyLayout(layout) : scrollTo(0, 0)));
  }
  history.scrollRestoration = "manual";
  addEventListener("hashchange", enter);
  for (const event of ["scroll", "toggle"]) addEventListener(event, saveSoon, { capture: true, passive: true });
  addEventListener("click", event => event.target instanceof Element && event.target.closest("a") && save(), true);
  addEventListener("submit", save, true);
  enter();
}
