// A kernel's view: its heading and tabs, and the summary.

import { accessesView } from "page/accesses.js";
import { nameIn } from "page/address.js";
import { h } from "page/dom.js";
import { findingBrief } from "page/findings.js";
import { asLastLeft } from "page/history.js";
import { shapesCard, trafficTitle } from "page/kernels.js";
import { present } from "page/lists.js";
import { memoryCard } from "page/memory.js";
import { metricList } from "page/metrics.js";
import { findingsOf, run } from "page/model.js";
import { occupancyCard } from "page/occupancy.js";
import { kernelRoofline } from "page/roofline.js";
import { sourceView } from "page/source.js";
import { stallCard, unitCard } from "page/stalls.js";
import { NUMBERS, card, disclosure, excess, facts, notice, prose, table, tabs, tag } from "page/widgets.js";
import { capital, counted, decimal, dimensions, duration, number, percent, rounded } from "page/words.js";

const FORMS = { time: duration, share: percent, count: decimal };

/** @type {(label: string, basis: string, value: string, detail: Part) => HTMLElement} */
const tile = (label, basis, value, detail) =>
  h(".card.tile", h("span.small.muted", `${label} (${basis})`), h("strong", value), h("span.small", detail));

/** @param {Totals} totals */
function tiles(totals) {
  const { time, launches, instructions, active_lanes: active, diverged_share: diverged } = totals;
  const each = launches > 1 ? `${duration(totals.mean_time ?? 0)} a launch` : "for its one launch";
  const lanes = active ? `${rounded(active)} of 32 lanes active` : null;
  const waiting = diverged ? `lanes wait in ${percent(diverged)} of instructions` : null;
  /** @type {(label: string, count: number, detail: Part) => Part} */
  const countTile = (label, count, detail) => count > 0 && tile(label, run.count_basis, number(count), detail);
  return h(
    ".tiles",
    time > 0 && tile("Time", run.time_basis, duration(time), each),
    countTile("Warp instructions", instructions, lanes),
    totals.spaces.map(traffic => countTile(trafficTitle(traffic), traffic.actual, excess(traffic))),
    countTile("Divergent branches", totals.divergent_branches, waiting),
  );
}

/** @param {Measured} measured */
function measuredCard({ gpu, as_run: asRun, cold, comparisons }) {
  /** @param {Spread} times */
  const spread = ({ mean, least, most }) =>
    duration(mean) + (least < most ? ` (${duration(least)} to ${duration(most)})` : "");
  const beside = table(comparisons, [
    ["Figure", row => capital(row.label)],
    ["Simulated", row => FORMS[row.form](row.simulated), NUMBERS],
    ["Measured", row => FORMS[row.form](row.measured), NUMBERS],
    ["Verdict", row => (row.disagrees ? h("span.waste", "they disagree") : "they agree")],
  ]);
  const times = facts([["A launch, as run", spread(asRun)], cold && ["With L2 emptied", spread(cold)]]);
  return card(`On the real ${gpu}`, tag("measured"), times, comparisons.length > 0 && beside);
}

/** @param {Part[]} cards */
const pair = (...cards) => cards.some(Boolean) && h(".pair", cards);

/** @param {Kernel} kernel */
function summaryView(kernel) {
  const verdict = kernel.timing && h("p.lead", h("strong", prose(kernel.timing.sentence)));
  const answer = present([verdict, ...findingsOf(kernel).map(findingBrief)]);
  const isShortened = kernel.name !== kernel.full_name;
  return [
    answer.length > 0 && h("section.card", h(".stack.tight", answer)),
    tiles(kernel.totals),
    kernel.shapes.length > 1 && shapesCard([kernel]),
    kernel.measured && measuredCard(kernel.measured),
    pair(stallCard(kernel), unitCard(kernel)),
    pair(kernelRoofline(kernel), memoryCard(kernel)),
    occupancyCard(kernel),
    h(
      "section.card",
      metricList("All metrics, summed over its launches", () => Object.entries(kernel.metrics)),
      isShortened && disclosure("name", "Its full name", () => h("code.breaks", kernel.full_name)),
    ),
  ];
}

/** Every kernel has all of them, so that the tab can stay when the kernel changes. */
const TABS = [
  { tab: undefined, label: "Summary", show: summaryView },
  { tab: "source", label: "Source and SASS", show: sourceView },
  { tab: "accesses", label: "Memory accesses", show: accessesView },
];

/** @param {Kernel} kernel */
function launchSummary({ totals, shapes }) {
  const only = shapes.length === 1 ? shapes[0] : null;
  const parts = [
    counted(totals.launches, "launch"),
    shapes.length > 1 && counted(shapes.length, "shape"),
    only?.grid && `grid ${dimensions(only.grid)}`,
    only?.block && `block ${dimensions(only.block)}`,
    only?.registers != null && counted(only.registers, "register"),
  ];
  return present(parts).join(" · ");
}

/** @type {(kernel: Kernel, place: Place) => Part} */
export function kernelView(kernel, place) {
  const chosen = nameIn(place, "tab", present(TABS.map(({ tab }) => tab)));
  const current = TABS.find(({ tab }) => tab === chosen) ?? TABS[0];
  const links = TABS.map(({ tab, label }) => ({
    label,
    target: tab === current.tab ? place : asLastLeft({ kernel: kernel.index, tab }),
    isCurrent: tab === current.tab,
  }));
  return [
    h(".row", h("h1", { title: kernel.full_name }, h("code", kernel.name)), h("span.muted", launchSummary(kernel))),
    tabs(links),
    kernel.notices.map(notice),
    current.show(kernel, place),
  ];
}
