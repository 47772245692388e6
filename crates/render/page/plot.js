// Axes and scales for the small charts.

import { chart, svg, text } from "page/dom.js";
import { clamp, range } from "page/lists.js";

/** Of a letter, about. */
export const LETTER_WIDTH = 6.6;

/**
 * About `count` round values.
 * @type {(from: number, to: number, count: number) => number[]}
 */
export function ticks(from, to, count) {
  const rough = (to - from) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find(multiple => multiple * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  return range(Math.floor(to / step) - first + 1).map(index => (first + index) * step);
}

/** @type {(axis: Axis, start: number, end: number) => (value: number) => number} */
function scale({ from, to, isLogarithmic }, start, end) {
  const along = isLogarithmic ? Math.log : Number;
  const length = along(to) - along(from) || 1;
  return value => start + ((along(clamp(value, from, to)) - along(from)) / length) * (end - start);
}

/**
 * `margin` is room to the right of the axes.
 * @param {{width: number, height: number, margin?: number, label: string, across: Axis, up: Axis}} frame
 * @param {(plot: Plot) => Part} draw
 */
export function plot({ width, height, margin = 0, label, across, up }, draw) {
  const left = 46;
  const right = width - 14 - margin;
  const top = 22;
  const bottom = height - 38;
  const x = scale(across, left, right);
  const y = scale(up, bottom, top);
  return chart(
    width,
    height,
    label,
    up.ticks.map(tick => [
      svg("path.grid", { d: `M${left} ${y(tick)}H${right}` }),
      text("", left - 7, y(tick) + 4, up.format(tick), "end"),
    ]),
    across.ticks.map(tick => [
      svg("path.axis", { d: `M${x(tick)} ${bottom}v4` }),
      text("", x(tick), bottom + 16, across.format(tick), "middle"),
    ]),
    svg("path.axis", { d: `M${left} ${bottom}H${right}` }),
    text("", 0, 8, up.title),
    text("", (left + right) / 2, height - 4, across.title, "middle"),
    draw({ x, y, left, right, top, bottom }),
  );
}

/** @type {(x: number, y: number) => SVGElement} */
export const point = (x, y) => svg("circle.point", { cx: x, cy: y, r: 6 });

/**
 * A point's label, kept between two edges.
 * @type {(x: number, y: number, label: string, edges: {left: number, right: number}) => SVGElement}
 */
export function caption(x, y, label, { left, right }) {
  const half = (LETTER_WIDTH * label.length) / 2;
  return text(".strong.halo", clamp(x, left + half, right - half), y, label, "middle");
}
