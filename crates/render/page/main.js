// Chooses the view that an address names.

import { BadAddress, itemIn, link } from "page/address.js";
import { comparisonView } from "page/comparison.js";
import { h } from "page/dom.js";
import { findingView } from "page/findings.js";
import { showInFrame } from "page/frame.js";
import { follow } from "page/history.js";
import { hasHostWork, hostView } from "page/host.js";
import { kernelView } from "page/kernel.js";
import { kernelsView } from "page/kernels.js";
import { present } from "page/lists.js";
import { data, files, findings, kernels } from "page/model.js";
import { overviewView } from "page/overview.js";
import { searchView } from "page/search.js";
import { SOURCE_KEYS, sourceView } from "page/source.js";
import { timelineView } from "page/timeline.js";
import { tuningView } from "page/tuning.js";
import { whyView } from "page/why.js";
import { heading, prose } from "page/widgets.js";
import { baseName } from "page/words.js";

const { comparison, tuning, why } = data;
/** `warpsight why` analyses no kernel, and `warpsight tune` none if no variant ran. */
const hasRun = kernels.length > 0 || findings.length > 0 || !(why || tuning);

/**
 * `key` is the part of an address that names the view, and `options` are the other parts that it takes.
 * @typedef {{key: string, label?: string, options?: string[], show: (place: Place) => Part}} View
 */

/**
 * Those with a label are in the navigation. The page opens on the first.
 * @type {View[]}
 */
const VIEWS = present([
  comparison && {
    key: "comparison",
    label: "Comparison",
    options: ["work"],
    show: place => comparisonView(comparison, place),
  },
  tuning && { key: "tuning", label: "Tuning", show: () => tuningView(tuning) },
  why && { key: "why", label: "Why this value", show: () => whyView(why) },
  hasRun && { key: "findings", label: "Findings", show: overviewView },
  kernels.length > 0 && { key: "kernels", label: "All kernels", options: ["work"], show: kernelsView },
  hasRun && { key: "timeline", label: "Timeline", options: ["from", "to", "operation"], show: timelineView },
  hasHostWork && { key: "host", label: "Host and libraries", show: hostView },
  { key: "finding", options: ["pattern"], show: place => findingView(named(place, "finding", findings), place) },
  {
    key: "kernel",
    options: ["tab", "file", "access", "pattern", ...SOURCE_KEYS],
    show: place => kernelView(named(place, "kernel", kernels), place),
  },
  { key: "file", options: ["tab", ...SOURCE_KEYS], show: fileView },
  { key: "search", show: place => searchView(place.search ?? "") },
]);

/** @type {<Item>(place: Place, key: string, items: Item[]) => Item} */
function named(place, key, items) {
  const item = itemIn(place, key, items);
  if (!item) throw new BadAddress(`It names no ${key}.`);
  return item;
}

/** @param {Place} place */
function fileView(place) {
  const file = named(place, "file", files);
  return [h("h1", h("code", baseName(file.path))), sourceView(undefined, place)];
}

/** @param {Place} place */
function viewAt(place) {
  const view = VIEWS.find(({ key }) => key in place) ?? VIEWS[0];
  const unknown = Object.keys(place).find(key => key !== view.key && !view.options?.includes(key));
  if (unknown !== undefined) throw new BadAddress(`There is no \`${unknown}\` here.`);
  return view;
}

follow(place => {
  try {
    const view = viewAt(place);
    showInFrame(VIEWS, view.key, view.show(place));
  } catch (error) {
    if (!(error instanceof BadAddress)) throw error;
    const explanation = [prose(error.message), " The link may have been made for another run."];
    showInFrame(VIEWS, "", [heading("This address is not in the report", explanation), link({}, "Go to the start")]);
  }
});
