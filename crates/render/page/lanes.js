// The picture of one request, a wavefront at a time, beside the same lanes after a repair.

import { numberIn } from "page/address.js";
import { fill, h } from "page/dom.js";
import { remember } from "page/history.js";
import { lineLink } from "page/links.js";
import { clamp, largest, present } from "page/lists.js";
import { data } from "page/model.js";
import { drawLanes } from "page/wavefronts.js";
import { card, chooser, footnote, prose, swatch, tag } from "page/widgets.js";
import { capital, counted, laneList, plural } from "page/words.js";

/** @param {DrawnRow[]} rows */
const lanesOf = rows => rows.flatMap(row => row.cells.flatMap(cell => cell.lanes));

/** @type {(drawing: Drawing, step: number) => string} */
function describeStep({ rows, row_name: noun }, step) {
  const row = rows[step - 1];
  if (!row) return `All lanes were served by ${noun} ${rows.length}.`;
  const waiting = new Set(lanesOf(rows.slice(step))).size;
  const served = `${capital(noun)} ${step} of ${rows.length} serves ${laneList(lanesOf([row]))}`;
  const sectors = row.sectors.length ? ` with ${counted(row.sectors.length, "sector")}` : "";
  return `${served}${sectors}; ${waiting ? `${counted(waiting, "lane")} to go` : "none is left"}.`;
}

/** @type {(steps: number, noun: string, onStep: (step: number) => void) => Part} */
function stepper(steps, noun, onStep) {
  const slider = h("input", { type: "range", min: 0, max: steps, "aria-label": capital(noun), oninput: () => move(0) });
  const back = h("button", { onclick: () => move(-1) }, "‹ Back");
  const next = h("button", { onclick: () => move(1) }, `Next ${noun} ›`);
  const position = h("span.muted.small");
  /** @param {number} by */
  function move(by) {
    const step = clamp(slider.valueAsNumber + by, 0, steps);
    slider.valueAsNumber = step;
    position.textContent = step ? `${step} of ${steps}` : "all at once";
    slider.ariaValueText = position.textContent;
    back.ariaDisabled = String(step === 0);
    next.ariaDisabled = String(step === steps);
    onStep(step);
  }
  move(-steps);
  return [back, next, slider, position];
}

/** @param {Drawing} drawing */
function legend(drawing) {
  const items = drawing.sector_columns
    ? [
        h("span", swatch("accent"), "a lane's data"),
        h("span", h("span.swatch.hatched"), "the rest of its sector, moved for nothing"),
      ]
    : [h("span", swatch("accent"), "needs no extra wavefront"), h("span", swatch("series-1"), "waits its turn")];
  return h(".row.small.muted.push", items);
}

/** @type {(access: Access, pattern: Pattern) => HTMLElement} */
function picture(access, pattern) {
  const written = data.drawings[pattern.drawing];
  const sides = present([{ title: "As written", cost: pattern.cost, drawing: pattern.drawing }, pattern.better]);
  const steps = largest(sides, side => data.drawings[side.drawing].rows.length);
  const panels = sides.map(side => {
    const drawing = data.drawings[side.drawing];
    const canvas = h("");
    const status = h("p.small.muted.step", { "aria-live": "polite" });
    const cost = h(side.cost > pattern.ideal ? "span.waste" : "span", counted(side.cost, access.unit));
    /** @param {number} step */
    function show(step) {
      fill(canvas, drawLanes(drawing, step, steps, `${side.title}: ${drawing.summary}`));
      fill(status, step ? describeStep(drawing, step) : drawing.summary);
    }
    const element = h("figure.panel.stack.tight", h("figcaption", h("h3", `${side.title}: `, cost), status), canvas);
    return { show, element };
  });
  const controls = stepper(steps, written.row_name, step => panels.forEach(panel => panel.show(step)));
  const fullRule = `By the GPU's full rule for this instruction, they take ${counted(pattern.cost, access.unit)}.`;
  return h(
    ".stack.picture",
    h(".row.stepper", controls, legend(written)),
    h(
      ".pair",
      panels.map(panel => panel.element),
    ),
    written.cost !== pattern.cost && footnote("The picture shows only where the lanes go. ", fullRule),
  );
}

/**
 * `average` says which other figure is an average over all requests, if that differs from a pictured one's cost.
 * @type {(kernel: Kernel, access: Access, place: Place, average: (pattern: Pattern) => string | false) => HTMLElement}
 */
export function laneCard(kernel, access, place, average) {
  const body = h(".stack");
  /** @param {number} index */
  function show(index) {
    const pattern = access.patterns[index];
    const other = average(pattern);
    const which = index === 0 ? "the most wasteful request that was sampled" : "one sampled request";
    const base = `${other} The picture is of ${which}, which takes ${counted(pattern.cost, access.unit)}.`;
    fill(body, other && h("p.average", base), picture(access, pattern));
  }
  const first = numberIn(place, "pattern", 0, access.patterns.length - 1) ?? 0;
  show(first);
  const options = access.patterns.map(({ cost, warp }, index) =>
    h("option", { value: index }, `${index + 1}: ${counted(cost, access.unit)}, in warp ${warp}`),
  );
  const choice = chooser("Sampled request", options, first, index => {
    show(+index);
    remember({ pattern: index });
  });
  const drawing = data.drawings[access.patterns[0].drawing];
  const subject = h("span.muted", "one warp's ", prose(access.name), " at ", lineLink(access, kernel));
  const title = `Lanes and ${plural(drawing.sector_columns ? "sector" : drawing.column_name)}`;
  return card(title, [subject, tag("sampled"), options.length > 1 && h("span.push", choice)], body);
}
