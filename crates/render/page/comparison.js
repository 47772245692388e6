// What `warpsight diff` found between an old run and this one.

import { h } from "page/dom.js";
import { findingBrief, otherFindingBrief } from "page/findings.js";
import { colouredText, languageOf } from "page/highlight.js";
import { kernelLink, lineLink } from "page/links.js";
import { findings, kernels, placeName } from "page/model.js";
import { sharedRoofline } from "page/roofline.js";
import { NUMBERS, card, heading, notice, table } from "page/widgets.js";
import { capital, counted, duration, number } from "page/words.js";

/** @param {Change} figure */
function changeCell({ is_time: isTime, old, new: now, change, is_over_limit: isOverLimit }) {
  if (!old && !now) return null;
  /** @param {number | null} value */
  const show = value => (value == null ? "–" : (isTime ? duration : number)(value));
  if (old === now) return [show(now), h(".small.muted", "same")];
  const direction = (now ?? 0) > (old ?? 0) ? ".waste" : ".saving";
  return [`${show(old)} → ${show(now)}`, h(".small" + direction, change, isOverLimit && ", over the limit")];
}

/** @param {KernelChange} change */
const newKernel = change => (change.new_index == null ? undefined : kernels[change.new_index]);

/** @param {KernelChange} change */
function nameCell(change) {
  const kernel = newKernel(change);
  if (!kernel) return [h("code.cut", change.name), h(".small.muted", "only in the old run")];
  return [
    kernelLink(kernel),
    change.old_index == null && h(".small.muted", "only in the new run, so no limit applies"),
  ];
}

/** @type {(comparison: Comparison, rows: {figures: Change[]}[]) => (Column<{figures: Change[]}> | false)[]} */
const measureColumns = ({ measures }, rows) =>
  measures.map(({ name, basis }, index) => {
    const isUsed = rows.some(({ figures }) => figures[index]?.old || figures[index]?.new);
    return isUsed && [`${capital(name)} (${basis})`, row => changeCell(row.figures[index]), NUMBERS];
  });

/** @param {Comparison} comparison */
function kernelTable(comparison) {
  /** @param {KernelChange} change */
  const launches = ({ launches: [old, now] }) =>
    old === now || old == null || now == null ? number(now ?? old ?? 0) : `${number(old)} → ${number(now)}`;
  /** @type {{name: Part, launches?: string, figures: Change[]}[]} */
  const rows = comparison.kernels.map(change => ({
    name: nameCell(change),
    launches: launches(change),
    figures: change.figures,
  }));
  if (rows.length > 1) rows.push({ name: h("strong", "All kernels"), figures: comparison.totals });
  return table(rows, [
    ["Kernel", row => row.name],
    ["Launches", row => row.launches, NUMBERS],
    ...measureColumns(comparison, rows),
  ]);
}

/** @type {(comparison: Comparison, change: KernelChange) => Part} */
function linesCard(comparison, change) {
  /** @param {KernelChange["lines"][number]} line */
  function placeCell({ old, new: now }) {
    if (!now) return old && [placeName(old), h(".small.muted", "removed")];
    const history = old ? old.line !== now.line && `was line ${old.line}` : "new";
    return [lineLink(now, newKernel(change)), h(".small.muted", history)];
  }
  /** @param {KernelChange["lines"][number]} line */
  function textCell({ old, new: now }) {
    /** @type {(line: ChangedLine, classes: string) => HTMLElement} */
    const code = (line, classes) => h(".wraps.small" + classes, colouredText(line.text, languageOf(line.file)));
    if (now && old?.text === now.text) return code(now, "");
    return [old && code(old, ".before"), now && code(now, "")];
  }
  const lines = table(change.lines, [
    ["Line", placeCell],
    ["Code", textCell],
    ...measureColumns(comparison, change.lines),
  ]);
  return change.lines.length > 0 && card(["Lines of ", h("code", newKernel(change)?.name)], null, lines);
}

/** @type {(comparison: Comparison, place: Place) => Part} */
export function comparisonView(comparison, place) {
  const { passed, new_findings: added, gone_findings: gone } = comparison;
  const changed = comparison.kernels.filter(change => change.has_changed);
  const hasSlowed = changed.some(change => change.figures.some(figure => figure.is_time && figure.is_over_limit));
  const what = hasSlowed ? "counts, or in time beyond the limit" : "counts";
  const verdict = passed == null ? "" : passed ? "Passed: " : "Failed: ";
  /** @type {(roofline: Roofline, spot: RooflinePoint) => RooflinePoint | undefined} */
  function before(roofline, spot) {
    const old = comparison.kernels.find(change => change.new_index === spot.kernel)?.old_index;
    return comparison.old_rooflines
      .find(({ name }) => name === roofline.name)
      ?.points.find(({ kernel }) => kernel === old);
  }
  return [
    heading(
      `${verdict}${changed.length} of ${counted(comparison.kernels.length, "kernel")} changed in ${what}`,
      "Each figure goes from the old run to the new one. The other views are of the new run.",
    ),
    [...comparison.failures, ...comparison.cautions].map(notice),
    card("Kernels", null, kernelTable(comparison)),
    added.length > 0 &&
      card(
        "New findings",
        null,
        h(
          ".stack.tight",
          added.map(index => findingBrief(findings[index])),
        ),
      ),
    gone.length > 0 && card("Findings that are gone", null, h(".stack.tight", gone.map(otherFindingBrief))),
    changed.map(change => linesCard(comparison, change)),
    sharedRoofline(place, before),
  ];
}
