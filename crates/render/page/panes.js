// The two lists of the source view: a file's lines, and a kernel's SASS.

import { h } from "page/dom.js";
import { heatCells } from "page/heat.js";
import { SASS, colouredLine, colouredText } from "page/highlight.js";
import { findings, findingsOf, linesOf, placeName } from "page/model.js";
import { rowList } from "page/rows.js";
import { sign } from "page/widgets.js";
import { baseName, hex } from "page/words.js";

/**
 * @param {object} pane
 * @param {Kernel | undefined} pane.kernel
 * @param {SourceFile} pane.file
 * @param {HeatColumn[]} pane.columns
 * @param {HeatColumn | undefined} pane.active
 * @param {(line: number) => void} pane.onChoose
 * @param {(key: string) => void} pane.onColumn
 */
export function sourcePane({ kernel, file, columns, active, onChoose, onColumn }) {
  const lines = kernel?.lines ?? [];
  const byNumber = new Map(lines.filter(line => line.file === file.path).map(line => [line.line, line]));
  const cells = columns.map(column => heatCells(column, lines, column === active));
  // The gravest finding is the first, and must be the last to be set.
  /** @type {Map<number, Severity>} */
  const severities = new Map();
  for (const finding of (kernel ? findingsOf(kernel) : findings).toReversed()) {
    for (const at of finding.locations) if (at.file === file.path) severities.set(at.line, finding.severity);
  }
  const titles = columns.map(column => {
    const attributes = { title: column.meaning, "aria-pressed": String(column === active) };
    return h(
      column === active ? "button.heat.active" : "button.heat",
      attributes,
      { onclick: () => onColumn(column.key) },
      column.title,
    );
  });
  /** @param {number} index */
  function draw(index) {
    const line = index + 1;
    const severity = severities.get(line);
    const heat = cells.map(cell => cell(byNumber.get(line)));
    const gutter = h(".gutter", heat, h("span.line-number", line), h("span.marker", severity && sign(severity)));
    return h(".code-row", gutter, colouredLine(file, line));
  }
  return rowList({
    name: "source",
    label: `Source of ${baseName(file.path)}`,
    header: h(".columns", h(".gutter", titles), h("span", { title: file.path }, baseName(file.path))),
    texts: linesOf(file),
    draw,
    onChoose: index => onChoose(index + 1),
  });
}

/** @type {(instructions: Instruction[], column: HeatColumn | undefined, onChoose: (chosen: Instruction) => void) => ReturnType<typeof rowList>} */
export function sassPane(instructions, column, onChoose) {
  const cell = column && heatCells(column, instructions, true);
  const title = column && h(".heat.active", { title: column.meaning }, column.title);
  /** @param {number} index */
  function draw(index) {
    const instruction = instructions[index];
    const gutter = h(".gutter", cell?.(instruction), h("span.line-number", hex(instruction.offset)));
    return h(".code-row", { title: placeName(instruction) }, gutter, colouredText(instruction.sass, SASS));
  }
  return rowList({
    name: "sass",
    label: "SASS instructions",
    header: h(".columns", h(".gutter", title), h("span", "SASS that ran")),
    texts: instructions.map(instruction => instruction.sass),
    draw,
    onChoose: index => onChoose(instructions[index]),
  });
}
