// The roofline: kernels' rates of work against the most that DRAM and the arithmetic units allow.

import { nameIn } from "page/address.js";
import { box, fill, h, svg, text } from "page/dom.js";
import { remember } from "page/history.js";
import { kernelLink } from "page/links.js";
import { largestFirst, present, range } from "page/lists.js";
import { data, kernels, run } from "page/model.js";
import { caption, plot, point } from "page/plot.js";
import { NUMBERS, card, chooser, footnote, table, tag } from "page/widgets.js";
import { compact, percent, plural, prefixed, rounded, size } from "page/words.js";

const MOST_TICKS = 8;
/** Kernels without DRAM traffic have no intensity. They stand in a strip of this width, apart from the axis. */
const STRIP = 76;
const STRIP_GAP = 16;
const ROOFS = "The roofs are theoretical peaks, and a kernel's time includes the cost of launching it.";

/** @typedef {(spot: RooflinePoint) => Span} Position */

/** @type {(least: number, greatest: number, title: string, format: Axis["format"]) => Axis} */
function decades(least, greatest, title, format) {
  const first = Math.floor(Math.log10(least));
  const last = Math.ceil(Math.log10(greatest));
  const powers = range(last - first + 1).filter(power => power % Math.ceil((last - first) / MOST_TICKS) === 0);
  const ticks = powers.map(power => 10 ** (first + power));
  return { from: 10 ** first, to: 10 ** last, ticks, isLogarithmic: true, title, format };
}

/**
 * The axes have room for `spots`, which `draw` draws.
 * @type {(roofline: Roofline, spots: RooflinePoint[], label: string, draw: (position: Position, plot: Plot) => Part) => SVGElement}
 */
function roofChart({ name, unit, peak, bandwidth, ridge }, spots, label, draw) {
  const intensities = present(spots.map(spot => spot.intensity));
  const least = Math.min(ridge / 10, ...intensities) / 2;
  const across = decades(
    least,
    Math.max(ridge * 5, ...intensities) * 2,
    `${plural(unit)} per byte of DRAM traffic`,
    compact,
  );
  const lowestRoof = across.from * bandwidth;
  const up = decades(
    Math.min(lowestRoof, ...spots.map(spot => spot.rate / 2)),
    peak,
    `${plural(unit)} per second`,
    prefixed,
  );
  up.to = 2.5 * peak;
  up.ticks = up.ticks.filter(tick => tick <= up.to);
  const margin = intensities.length < spots.length ? STRIP : 0;
  return plot({ width: 520, height: 270, margin, label, across, up }, frame => {
    const { x, y, left, right, top, bottom } = frame;
    const d = `M${left} ${y(lowestRoof)}L${x(ridge)} ${y(peak)}H${right}`;
    const slope = (180 / Math.PI) * Math.atan2(y(peak) - y(lowestRoof), x(ridge) - left);
    const stripCentre = right + STRIP_GAP + (STRIP - STRIP_GAP) / 2;
    const strip = margin > 0 && [
      box(".area", right + STRIP_GAP, y(peak), STRIP - STRIP_GAP, bottom - y(peak)),
      svg("path.curve", { d: `M${right + STRIP_GAP} ${y(peak)}H${right + STRIP}` }),
      text("", stripCentre, bottom + 16, "no DRAM", "middle"),
      text("", stripCentre, bottom + 29, "traffic", "middle"),
    ];
    const slopeLabel = text(".halo", 16, -7, `DRAM: ${size(bandwidth)}/s`);
    // Points in the strip stand in three files, so that fewer hide each other.
    /** @param {RooflinePoint} spot */
    const inStrip = spot => stripCentre + STRIP_GAP * ((spot.kernel % 3) - 1);
    /** @type {Position} */
    const position = spot => [spot.intensity == null ? inStrip(spot) : x(spot.intensity), y(spot.rate)];
    return [
      svg("path.area", { d: `${d}V${bottom}H${left}z` }),
      svg("path.curve", { d }),
      strip,
      text(".halo", right, Math.max(top, y(peak) - 7), `${name} peak: ${prefixed(peak)}`, "end"),
      svg("g", { transform: `translate(${left} ${y(lowestRoof)}) rotate(${slope})` }, slopeLabel),
      draw(position, { ...frame, right: right + margin }),
    ];
  });
}

/** @param {Roofline} roofline */
const workName = roofline => (roofline.unit === "FLOP" ? `${roofline.name} sums and products` : "warp instructions");

/** @type {(classes: string, at: Span, title: string, radius?: number) => SVGElement} */
const dot = (classes, [cx, cy], title, radius = 4) =>
  svg("circle" + classes, { cx, cy, r: radius }, svg("title", title));

/**
 * One kernel on the roofline of its own kind of work, among the others.
 * @param {Kernel} kernel
 */
export function kernelRoofline(kernel) {
  /** @param {RooflinePoint} spot */
  const isOwn = spot => spot.kernel === kernel.index && spot.is_main;
  const roofline = data.rooflines.find(({ points }) => points.some(isOwn));
  const own = roofline?.points.find(isOwn);
  if (!roofline || !own) return null;
  const where =
    own.intensity == null ? "With no DRAM traffic" : `At ${rounded(own.intensity)} ${plural(roofline.unit)} a byte`;
  const sentence = `${where}, it is under the ${own.roof_name} roof, and reaches ${percent(own.share)} of it.`;
  const others = roofline.points.filter(spot => spot !== own);
  const drawing = roofChart(roofline, roofline.points, sentence, (position, frame) => {
    const [x, y] = position(own);
    return [
      others.map(spot => dot(".other", position(spot), kernels[spot.kernel].name)),
      svg("path.guide", { d: `M${x} ${y}V${frame.y(own.roof)}` }),
      point(x, y),
      caption(x, y + (y > frame.bottom - 24 ? -11 : 20), `this kernel: ${prefixed(own.rate)}`, frame),
    ];
  });
  const key = footnote(
    `The work is its ${workName(roofline)}. `,
    others.length > 0 && "Grey dots are other kernels. ",
    ROOFS,
  );
  return card("Roofline", tag(run.time_basis), h("p", sentence), drawing, key);
}

/** @type {(roofline: Roofline, before: (spot: RooflinePoint) => RooflinePoint | undefined) => Part} */
function allKernels(roofline, before) {
  const ranked = largestFirst(roofline.points, spot => kernels[spot.kernel].totals.share ?? 0);
  const spots = ranked.map((spot, index) => ({ ...spot, rank: index + 1, old: before(spot) }));
  const earlier = present(spots.map(spot => spot.old));
  const drawing = roofChart(roofline, [...spots, ...earlier], `Every kernel, by its ${workName(roofline)}`, position =>
    spots.toReversed().map(spot => {
      const [x, y] = position(spot);
      const { name } = kernels[spot.kernel];
      return [
        spot.old && [
          svg("path.guide", { d: `M${position(spot.old)}L${x} ${y}` }),
          dot(".earlier", position(spot.old), `${name}, before`, 9),
        ],
        svg(
          "g.numbered",
          svg("title", name),
          svg("circle.point", { cx: x, cy: y, r: 8 }),
          text("", x, y + 3.5, spot.rank, "middle"),
        ),
      ];
    }),
  );
  const legend = table(spots, [
    ["Kernel", spot => [h("span.rank", `${spot.rank}. `), kernelLink(kernels[spot.kernel])]],
    ["Per byte", spot => (spot.intensity == null ? "no DRAM traffic" : rounded(spot.intensity)), NUMBERS],
    ["Per second", spot => prefixed(spot.rate), NUMBERS],
    ["Of its roof", spot => `${percent(spot.share)} of ${spot.roof_name}`, NUMBERS],
  ]);
  legend.classList.add("tall");
  const absent = kernels.length - spots.length;
  return [
    h(".pair", drawing, legend),
    footnote(
      earlier.length > 0 && "Grey rings are the old run's. ",
      absent > 0 && `${absent} of the ${kernels.length} kernels have no ${workName(roofline)}, and are not drawn. `,
      ROOFS,
    ),
  ];
}

/**
 * All kernels on one roofline. `before` gives a kernel's point in an earlier run.
 * @type {(place: Place, before?: (roofline: Roofline, spot: RooflinePoint) => RooflinePoint | undefined) => Part}
 */
export function sharedRoofline(place, before) {
  const { rooflines } = data;
  const chosen = nameIn(
    place,
    "work",
    rooflines.map(({ name }) => name),
  );
  if (!rooflines.length) return null;
  const body = h(".stack");
  /** @param {string} work */
  function show(work) {
    const roofline = rooflines.find(({ name }) => name === work) ?? rooflines[0];
    fill(
      body,
      allKernels(roofline, spot => before?.(roofline, spot)),
    );
  }
  const first = chosen ?? largestFirst(rooflines, ({ points }) => points.length)[0].name;
  show(first);
  const options = rooflines.map(roofline => h("option", { value: roofline.name }, workName(roofline)));
  const choice = chooser("Work", options, first, work => {
    show(work);
    remember({ work });
  });
  return card("Roofline", [tag(run.time_basis), h("span.push", choice)], body);
}
