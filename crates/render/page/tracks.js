// The timeline's rows. What is narrower than a pixel is merged, so the drawing stays small at any length.

import { box, svg, text } from "page/dom.js";
import { clamp, largestFirst } from "page/lists.js";
import { data } from "page/model.js";
import { LETTER_WIDTH, ticks } from "page/plot.js";
import { TIME_UNITS, number, shortened } from "page/words.js";

export const LABELS_WIDTH = 160;
const TOP = 24;
const ROW_HEIGHT = 26;
const BAR_HEIGHT = 20;
const TICK_SPACING = 130;
/** In pixels: a click this near to an operation chooses it. */
const REACH = 4;
const KERNEL_COLOURS = 6;
const MOST_TRACKS = 24;

/** @param {Schedule} schedule */
export const isTimed = schedule => schedule.name !== "order only";

/** @param {Operation} operation */
export const endOf = operation => operation.start + operation.duration;

/** @param {Operation} operation */
export const launchOf = operation => (operation.launch == null ? undefined : data.launches.distinct[operation.launch]);

/**
 * For each group. Kernels take turns at the colours, and all transfers share the last.
 * @param {Schedule} schedule
 */
export function coloursOf({ groups }) {
  let kernels = 0;
  return groups.map(group => `series-${group.is_launch ? kernels++ % KERNEL_COLOURS : KERNEL_COLOURS}`);
}

/** @type {(heading: string, tracks: Required<Track>[]) => Track[]} */
function section(heading, tracks) {
  if (!tracks.length) return [];
  const rest = tracks.slice(MOST_TRACKS).flatMap(track => track.operations);
  const others = rest.length ? [{ label: "All others", operations: rest.sort((a, b) => a.index - b.index) }] : [];
  return [{ label: heading }, ...tracks.slice(0, MOST_TRACKS), ...others];
}

/** @param {Schedule} schedule */
export function tracksOf({ operations, streams, groups }) {
  const byStream = Map.groupBy(operations, operation => operation.stream);
  const byGroup = Map.groupBy(operations, operation => operation.group);
  const byRange = Map.groupBy(operations, operation => launchOf(operation)?.ranges.join(" › ") ?? "");
  byRange.delete("");
  /** @param {OperationGroup} group */
  const trackOf = group => ({ label: group.title, operations: byGroup.get(group.index) ?? [] });
  return [
    ...section(
      "Streams",
      streams.map((label, stream) => ({ label, operations: byStream.get(stream) ?? [] })),
    ),
    ...section("Kernels", groups.filter(group => group.is_launch).map(trackOf)),
    ...section("Memory and libraries", groups.filter(group => !group.is_launch).map(trackOf)),
    ...section(
      "NVTX ranges",
      [...byRange].map(([label, within]) => ({ label, operations: within })),
    ),
  ];
}

/** @type {(schedule: Schedule, view: Span, x: (time: number) => number, height: number) => Part} */
function timeAxis(schedule, [from, to], x, height) {
  const marks = ticks(from, to, Math.max(2, (x(to) - x(from)) / TICK_SPACING)).filter(Number.isInteger);
  const power = clamp(Math.floor(Math.log10(to) / 3), 0, TIME_UNITS.length - 1);
  /** @param {number} time */
  const label = time =>
    isTimed(schedule) ? `${+(time / 1000 ** power).toFixed(3 * power)} ${TIME_UNITS[power]}` : number(time);
  return marks.map(time => [
    svg("path.grid", { d: `M${x(time)} 4V${height}` }),
    x(to) - x(time) > TICK_SPACING / 2 && text("", x(time) + 5, 14, label(time)),
  ]);
}

/** @type {(schedule: Schedule, tracks: Track[], view: Span, width: number, chosen: Operation) => SVGElement} */
export function drawTracks(schedule, tracks, [from, to], width, chosen) {
  const colours = coloursOf(schedule);
  /** @param {number} time */
  const x = time => LABELS_WIDTH + clamp((time - from) / (to - from), 0, 1) * (width - LABELS_WIDTH);
  /** @type {(operations: Operation[], y: number) => Part} */
  function bars(operations, y) {
    /** @type {Record<string, string>} */
    const paths = {};
    const overlays = [];
    let covered = 0;
    for (const operation of operations) {
      if (endOf(operation) < from || operation.start > to) continue;
      const start = Math.round(x(operation.start));
      const length = Math.round(x(endOf(operation))) - start;
      // A gap of a pixel parts neighbours that are wide enough to spare it.
      const wide = length > 3 ? length - 1 : Math.max(1, length);
      if (operation === chosen) overlays.push(box(".chosen", start - 1, y - 1, wide + 2, BAR_HEIGHT + 2, 2));
      if (start + wide <= covered) continue;
      if (start >= covered && wide > 6 * LETTER_WIDTH) {
        const title = shortened(schedule.groups[operation.group].title, (wide - 8) / LETTER_WIDTH);
        overlays.push(text(".inside", start + 5, y + 14, title));
      }
      covered = start + wide;
      const colour = colours[operation.group];
      paths[colour] = (paths[colour] ?? "") + `M${start} ${y}h${wide}v${BAR_HEIGHT}H${start}z`;
    }
    return [Object.entries(paths).map(([colour, d]) => svg("path", { d, style: `fill: var(--${colour})` })), overlays];
  }
  const height = TOP + tracks.length * ROW_HEIGHT;
  const grounds = tracks.map(
    (track, index) =>
      track.operations && box(".track", LABELS_WIDTH, TOP + index * ROW_HEIGHT, width - LABELS_WIDTH, BAR_HEIGHT),
  );
  const rows = tracks.map(({ label, operations }, index) => {
    const y = TOP + index * ROW_HEIGHT;
    if (!operations) return text(".strong", 0, y + 17, label);
    const fitted = shortened(label, (LABELS_WIDTH - 16) / LETTER_WIDTH);
    return [text(".label", 10, y + 14, [fitted, svg("title", label)]), bars(operations, y)];
  });
  return svg(
    "svg",
    { width: "100%", height, "aria-hidden": "true" },
    grounds,
    timeAxis(schedule, [from, to], x, height),
    rows,
  );
}

/**
 * The operation nearest to a time on the track at height `y`, if one is within reach.
 * @type {(tracks: Track[], time: number, y: number, timePerPixel: number) => Operation | undefined}
 */
export function operationAt(tracks, time, y, timePerPixel) {
  /** @param {Operation} operation */
  const distance = operation => Math.max(operation.start - time, time - endOf(operation), 0);
  const operations = tracks[Math.floor((y - TOP) / ROW_HEIGHT)]?.operations ?? [];
  const near = operations.filter(operation => distance(operation) <= REACH * timePerPixel);
  return largestFirst(near, operation => -distance(operation)).at(0);
}
