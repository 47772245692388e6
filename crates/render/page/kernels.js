// All the kernels side by side: their totals, their launch shapes and one roofline.

import { h } from "page/dom.js";
import { otherFindingBrief } from "page/findings.js";
import { kernelLink } from "page/links.js";
import { largestFirst } from "page/lists.js";
import { data, rankedKernels, run } from "page/model.js";
import { sharedRoofline } from "page/roofline.js";
import { NUMBERS, bar, card, excess, footnote, prose, table, tag } from "page/widgets.js";
import { capital, dimensions, duration, number, percent, plural, prefixed, size } from "page/words.js";

/** @param {number | null} share */
const shareCell = share => share != null && h("span.share", bar(share), percent(share));

/**
 * "Shared wavefronts"
 * @param {Traffic} traffic
 */
export const trafficTitle = traffic => `${capital(traffic.space)} ${plural(traffic.unit)}`;

/** @type {(listed: (Kernel | OtherGpu["kernels"][number])[], whole: Totals) => HTMLElement} */
export function totalsTable(listed, whole) {
  const rows = listed.map(kernel => ({
    name: "index" in kernel ? kernelLink(kernel) : h("code.cut", kernel.name),
    ...kernel.totals,
  }));
  if (rows.length > 1) rows.push({ name: h("strong", "All kernels"), ...whole, share: null });
  /** @type {(traffic: Traffic, space: number) => Column<Totals> | false} */
  const trafficColumn = (traffic, space) => {
    /** @param {Traffic} own */
    const cell = own => own.actual > 0 && [number(own.actual), h(".small", excess(own))];
    return traffic.actual > 0 && [trafficTitle(traffic), row => cell(row.spaces[space]), NUMBERS];
  };
  return table(rows, [
    ["Kernel", row => row.name],
    ["Launches", row => number(row.launches), NUMBERS],
    whole.time > 0 && [`Time (${run.time_basis})`, row => duration(row.time), NUMBERS],
    whole.share != null && [
      whole.time > 0 ? "Share of the time" : "Share of instructions",
      row => shareCell(row.share),
    ],
    whole.instructions > 0 && [`Instructions (${run.count_basis})`, row => number(row.instructions), NUMBERS],
    ...whole.spaces.map(trafficColumn),
    rows.some(row => row.bound) && ["Bound by", row => h(".wraps", prose(row.bound ?? ""))],
  ]);
}

/** @param {Shape} shape */
function occupancyCell({ achieved_occupancy: achieved, theoretical_occupancy: possible }) {
  if (achieved == null) return possible != null && `${percent(possible)} possible`;
  return possible == null ? percent(achieved) : `${percent(achieved)} of ${percent(possible)}`;
}

/** @param {Kernel[]} listed */
export function shapesCard(listed) {
  const all = listed.flatMap(kernel => kernel.shapes.map(shape => ({ kernel, ...shape })));
  if (!all.length) return null;
  const rows = largestFirst(all, row => row.time);
  /** @param {keyof Shape} field */
  const has = field => rows.some(row => row[field]);
  /** @param {Dimensions | null} sizes */
  const sizeCell = sizes => (sizes ? dimensions(sizes) : h("span.muted", "various"));
  const shapes = table(rows, [
    listed.length > 1 && ["Kernel", row => kernelLink(row.kernel)],
    ["Grid", row => sizeCell(row.grid)],
    ["Block", row => sizeCell(row.block)],
    ["Launches", row => number(row.launches), NUMBERS],
    has("time") && ["Time a launch", row => duration(row.mean_time), NUMBERS],
    has("dram_rate") && ["DRAM", row => row.dram_rate != null && `${size(row.dram_rate)}/s`, NUMBERS],
    has("flop_rate") && ["FLOP/s", row => row.flop_rate != null && prefixed(row.flop_rate), NUMBERS],
    has("registers") && ["Registers", row => row.registers, NUMBERS],
    has("shared_bytes") && ["Shared bytes", row => row.shared_bytes != null && number(row.shared_bytes), NUMBERS],
    has("theoretical_occupancy") && ["Occupancy", occupancyCell, NUMBERS],
    has("bound") && ["Bound by", row => h(".wraps", prose(row.bound ?? ""))],
  ]);
  const remark = footnote("Occupancy is the share of an SM's warp slots that is filled, of the share that could be.");
  return card("By launch shape", has("time") && tag(run.time_basis), shapes, has("achieved_occupancy") && remark);
}

/** @param {OtherGpu} other */
function otherGpuCard(other) {
  const ranked = largestFirst(other.kernels, kernel => kernel.totals.share ?? 0);
  return card(`On ${other.gpu}`, null, totalsTable(ranked, other.totals), other.findings.map(otherFindingBrief));
}

/** @param {Place} place */
export const kernelsView = place => [
  h("h1", "All kernels"),
  card("Totals", null, totalsTable(rankedKernels, run.totals)),
  sharedRoofline(place),
  shapesCard(rankedKernels),
  data.other_gpus.map(otherGpuCard),
];
