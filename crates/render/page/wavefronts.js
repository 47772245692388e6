// Draws a warp's lanes on their way to banks or sectors. Each row is a wavefront, or a cache line.

import { append, box, chart, svg, text } from "page/dom.js";
import { range } from "page/lists.js";
import { laneList } from "page/words.js";

const LANES = 32;
const LEFT = 62;
const WIDTH = 512;
const LANE_WIDTH = WIDTH / LANES;
const LANE_HEIGHT = 16;
const COLUMNS_TOP = 62;
const ROWS_TOP = 76;
/** From the middle of a line of text down to its base. */
const BASELINE = 3.2;
const HATCH = { id: "hatch", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };

/** @type {(classes: string, x: number, y: number, width: number, height: number, content: Part) => SVGElement} */
const cell = (classes, x, y, width, height, content) =>
  svg("g" + classes, box("", x, y, width, height, 2), text("", x + width / 2, y + height / 2 + BASELINE, content));

/** @type {(classes: string, lane: number, to: number) => SVGElement} */
function wire(classes, lane, to) {
  const from = LEFT + (lane + 0.5) * LANE_WIDTH;
  const d = `M${from} ${LANE_HEIGHT}C${from} ${LANE_HEIGHT + 24} ${to} ${COLUMNS_TOP - 24} ${to} ${COLUMNS_TOP}`;
  return svg("path.wire" + classes, { d });
}

/** @type {(row: DrawnRow, number: number, step: number) => string} */
function stateOf(row, number, step) {
  const need = row.is_extra ? ".late" : ".served";
  if (step === 0) return need;
  if (number === step) return need + ".now";
  return need + (number < step ? ".done" : ".waiting");
}

/**
 * `step` counts rows from 1, and at 0 all are shown at once. `mostRows` keeps two drawings at one scale.
 * @type {(drawing: Drawing, step: number, mostRows: number, label: string) => SVGElement}
 */
export function drawLanes(drawing, step, mostRows, label) {
  const columnWidth = WIDTH / drawing.columns;
  const sectorWidth = columnWidth * (drawing.sector_columns ?? drawing.columns);
  const rowHeight = mostRows > 16 ? 11 : 17;
  const laneStates = range(LANES).map(() => ".idle");
  const wires = [];
  const currentWires = [];

  const rows = drawing.rows.map((row, index) => {
    const y = ROWS_TOP + index * rowHeight;
    const isCurrent = index + 1 === step;
    const state = stateOf(row, index + 1, step);
    const cells = row.cells.map(({ column, span, lanes }) => {
      const x = LEFT + column * columnWidth;
      for (const lane of lanes) {
        (isCurrent ? currentWires : wires).push(wire(state, lane, x + (span * columnWidth) / 2));
        if (isCurrent || laneStates[lane] === ".idle") laneStates[lane] = state;
      }
      const content = lanes.length > 1 ? `×${lanes.length}` : lanes[0];
      return append(cell(state, x, y, span * columnWidth, rowHeight, content), svg("title", laneList(lanes)));
    });
    const title = index ? index + 1 : `${drawing.row_name} 1`;
    const boundaries = range(WIDTH / sectorWidth).slice(1);
    return [
      text(isCurrent ? ".title.strong" : ".title", LEFT - 6, y + rowHeight / 2 + BASELINE, title),
      box(".slot", LEFT, y, WIDTH, rowHeight),
      row.sectors.map(sector => box(".fetched", LEFT + sector * sectorWidth, y + 0.5, sectorWidth, rowHeight - 1)),
      cells,
      boundaries.map(sector => svg("path.boundary", { d: `M${LEFT + sector * sectorWidth} ${y}v${rowHeight}` })),
      isCurrent && box(".current", LEFT, y, WIDTH, rowHeight - 0.5, 2),
    ];
  });

  const content = svg(
    "g.lanes",
    svg("pattern", HATCH, svg("path", { d: "M1 0v5" })),
    wires.reverse(),
    currentWires,
    text(".title", LEFT - 6, 11.5, "lane"),
    laneStates.map((state, lane) => cell(state, LEFT + lane * LANE_WIDTH, 0, LANE_WIDTH, LANE_HEIGHT, lane)),
    text(".title", LEFT - 6, COLUMNS_TOP + 10, drawing.column_name),
    range(drawing.columns).map(column => text("", LEFT + (column + 0.5) * columnWidth, COLUMNS_TOP + 10, column)),
    rows,
  );
  return chart(LEFT + WIDTH, ROWS_TOP + drawing.rows.length * rowHeight + 2, label, content);
}
