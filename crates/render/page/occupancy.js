// Occupancy, and how it would change with the block size, the registers and the shared memory.

import { box, h, svg, text } from "page/dom.js";
import { range } from "page/lists.js";
import { run } from "page/model.js";
import { LETTER_WIDTH, caption, plot, point, ticks } from "page/plot.js";
import { NUMBERS, card, disclosure, footnote, table } from "page/widgets.js";
import { counted, dimensions, number, percent, plural } from "page/words.js";

const KIB = 1024;
const QUARTERS = range(5).map(index => index / 4);
/** In the order of the report's curves. */
const NEEDS = [
  { title: "Threads per block", noun: "thread", unit: 1 },
  { title: "Registers per thread", noun: "register", unit: 1 },
  { title: "Shared memory per block (KiB)", noun: "byte", unit: KIB },
];

/** @type {(curve: Curve, need: (typeof NEEDS)[number]) => SVGElement} */
function curveChart(curve, { title, noun, unit }) {
  const to = curve.steps.at(-1)?.need ?? 1;
  const marks =
    unit === KIB
      ? ticks(0, to / unit, 5).map(tick => tick * unit)
      : QUARTERS.map(part => Math.min(to, part * 4 * Math.ceil(to / 4)));
  const across = { from: 0, to, ticks: marks, format: need => number(need / unit), title };
  const up = { from: 0, to: 1, ticks: QUARTERS, format: percent, title: "" };
  const now = `now: ${counted(curve.now, noun)}, ${percent(curve.share_now)}`;
  return plot({ width: 350, height: 200, label: `${title}, ${now}`, across, up }, frame => {
    const { x, y, left, top, bottom } = frame;
    const path = curve.steps.map(step => `V${y(step.share)}H${x(step.need)}`).join("");
    const d = `M${left} ${y(curve.steps.at(0)?.share ?? 0)}${path}`;
    const steps = curve.steps.map((step, index) => {
      const start = index ? x(curve.steps[index - 1].need) : left;
      const width = x(step.need) - start;
      const value = percent(step.share);
      const hint = svg("title", `Up to ${counted(step.need, noun)}: ${value}, which is ${counted(step.warps, "warp")}`);
      const valueY = y(step.share) + (step.share > 0.9 ? 13 : -4);
      return svg(
        "g.occupancy-step",
        hint,
        box("", start, top, width, bottom - top),
        width >= LETTER_WIDTH * value.length - 2 && text(".value.halo", start + width / 2, valueY, value, "middle"),
      );
    });
    return [
      svg("path.area", { d: `${d}V${bottom}H${left}z` }),
      svg("path.curve", { d }),
      svg("path.guide", { d: `M${x(curve.now)} ${top - 6}V${bottom}` }),
      steps,
      point(x(curve.now), y(curve.share_now)),
      caption(x(curve.now), top - 11, now, frame),
    ];
  });
}

/** @type {(curve: Curve, need: (typeof NEEDS)[number]) => HTMLElement} */
const curveTable = (curve, { noun }) =>
  table(curve.steps, [
    [`Up to so many ${plural(noun)}`, step => number(step.need), NUMBERS],
    ["Warps an SM", step => step.warps, NUMBERS],
    ["Occupancy", step => percent(step.share), NUMBERS],
  ]);

/** @param {Kernel} kernel */
export function occupancyCard({ occupancy }) {
  if (!occupancy) return null;
  const { shape, theoretical, limiter, achieved, blocks_per_sm: blocks, waves, curves } = occupancy;
  const sentences = [
    `It can fill ${percent(theoretical)} of an SM's warp slots`,
    blocks ? `, with ${counted(blocks, "block")}` : "",
    limiter ? `, limited by ${limiter}.` : ".",
    achieved != null && ` It fills ${percent(achieved)} (${run.time_basis}).`,
    waves != null && waves > 0 && waves < 1 && ` The grid is ${percent(waves)} of what the GPU holds at once.`,
  ];
  /** @param {typeof curveTable | typeof curveChart} draw */
  const forEachNeed = draw =>
    h(
      ".triple",
      curves?.map((curve, index) => draw(curve, NEEDS[index])),
    );
  return card(
    "Occupancy",
    null,
    h("p", sentences),
    curves && [
      forEachNeed(curveChart),
      disclosure("occupancy", "The values of every step", () => forEachNeed(curveTable)),
    ],
    shape &&
      footnote(
        `This is of its launches with ${shape.grid ? `a grid of ${dimensions(shape.grid)} and ` : ""}` +
          `blocks of ${dimensions(shape.block)}. The table above has each shape's own occupancy.`,
      ),
  );
}
