// The timeline's chart, which the reader zooms, moves and chooses an operation in.

import { itemIn, numberIn } from "page/address.js";
import { append, fill, h, handleKey } from "page/dom.js";
import { remember } from "page/history.js";
import { clamp } from "page/lists.js";
import { LABELS_WIDTH, drawTracks, endOf, isTimed, launchOf, operationAt, tracksOf } from "page/tracks.js";

const ZOOM_STEP = 2;
/** The narrowest view, in nanoseconds and in steps. */
const LEAST_TIME = 100;
const LEAST_STEPS = 4;
/** In pixels. A pointer that moves less has clicked. */
const LEAST_DRAG = 3;

/** @param {Operation} operation */
const middleOf = operation => operation.start + operation.duration / 2;

/** @type {(schedule: Schedule, place: Place, onChoose: (operation: Operation) => void) => HTMLElement} */
export function zoomableChart(schedule, place, onChoose) {
  const { operations, end } = schedule;
  const tracks = tracksOf(schedule);
  const area = h(".timeline", {
    tabindex: 0,
    role: "application",
    "aria-label": "Timeline. The arrow keys choose an operation.",
  });
  const narrowest = Math.min(end, isTimed(schedule) ? LEAST_TIME : LEAST_STEPS);

  let from = numberIn(place, "from", 0, end - 1) ?? 0;
  let span = (numberIn(place, "to", from + 1, end) ?? end) - from;
  /** Until the reader chooses one, the first launch is shown. */
  let chosen = itemIn(place, "operation", operations);
  const shown = () => chosen ?? operations.find(launchOf) ?? operations[0];
  /** @type {{x: number, from: number, hasMoved: boolean} | null} */
  let drag = null;

  const width = () => Math.max(area.clientWidth, 2 * LABELS_WIDTH);
  const timePerPixel = () => span / (width() - LABELS_WIDTH);
  /** @param {MouseEvent} event */
  const timeAt = event => from + (event.clientX - area.getBoundingClientRect().x - LABELS_WIDTH) * timePerPixel();
  /** @param {Operation} operation */
  const isInView = operation => endOf(operation) > from && operation.start < from + span;
  const draw = () => fill(area, drawTracks(schedule, tracks, [from, from + span], width(), shown()));

  /**
   * Shows `length` of time, with `time` at this `part` of the width.
   * @type {(time: number, part: number, length: number) => void}
   */
  function look(time, part, length) {
    span = Math.round(clamp(length, narrowest, end));
    from = Math.round(clamp(time - part * span, 0, end - span));
    draw();
    const isWhole = span === end;
    remember({ from: isWhole ? null : from, to: isWhole ? null : from + span, operation: chosen?.index });
  }
  /**
   * The operation that the reader chose comes to the middle. Without one in view, the middle stays where it is.
   * @param {number} factor
   */
  function zoom(factor) {
    const centre = chosen && isInView(chosen) ? clamp(middleOf(chosen), from, from + span) : from + span / 2;
    look(centre, 0.5, span / factor);
  }
  /** @param {Operation | undefined} operation */
  function choose(operation) {
    if (!operation) return;
    chosen = operation;
    onChoose(operation);
    look(isInView(operation) ? from + span / 2 : middleOf(operation), 0.5, span);
  }
  /** @param {number} by */
  const step = by => choose(operations[clamp(shown().index + by, 0, operations.length - 1)]);
  const zoomToChosen = () => look(middleOf(shown()), 0.5, 2 * shown().duration);

  const keys = {
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    Home: () => step(-Infinity),
    End: () => step(Infinity),
    "+": () => zoom(ZOOM_STEP),
    "=": () => zoom(ZOOM_STEP),
    "-": () => zoom(1 / ZOOM_STEP),
    0: () => look(0, 0, end),
    Enter: zoomToChosen,
  };
  append(area, {
    /** @param {KeyboardEvent} event */
    onkeydown: event => handleKey(event, keys),
    /** @param {WheelEvent} event */
    onwheel(event) {
      const isZoom = event.ctrlKey || event.metaKey;
      if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      if (isZoom)
        look(timeAt(event), (timeAt(event) - from) / span, span * ZOOM_STEP ** clamp(event.deltaY / 100, -1, 1));
      else look(from + event.deltaX * timePerPixel(), 0, span);
    },
    /** @param {PointerEvent} event */
    onpointerdown(event) {
      drag = { x: event.clientX, from, hasMoved: false };
      area.setPointerCapture(event.pointerId);
    },
    /** @param {PointerEvent} event */
    onpointermove(event) {
      if (!drag) return;
      drag.hasMoved ||= Math.abs(event.clientX - drag.x) > LEAST_DRAG;
      if (drag.hasMoved) look(drag.from - (event.clientX - drag.x) * timePerPixel(), 0, span);
    },
    /** @param {PointerEvent} event */
    onpointerup(event) {
      const y = event.clientY - area.getBoundingClientRect().y;
      if (!drag?.hasMoved) choose(operationAt(tracks, timeAt(event), y, timePerPixel()));
    },
    onlostpointercapture: () => (drag = null),
  });
  new ResizeObserver(draw).observe(area);
  draw();
  onChoose(shown());

  const buttons = [
    h("button", { onclick: keys["+"] }, "Zoom in"),
    h("button", { onclick: keys["-"] }, "Zoom out"),
    h("button", { onclick: zoomToChosen }, "Zoom to the chosen one"),
    h("button", { onclick: keys[0] }, "Fit"),
  ];
  const key = name => [h("kbd", name), " "];
  const hint = h(
    "span.small.muted.push",
    key("←"),
    key("→"),
    "to choose · ",
    key("+"),
    key("−"),
    "or Ctrl + wheel to zoom · drag to move",
  );
  return h("section.card", h(".row", buttons, hint), area);
}
