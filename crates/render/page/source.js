// Source with its heat columns, linked both ways to its SASS.

import { itemIn, nameIn, numberIn } from "page/address.js";
import { fill, h } from "page/dom.js";
import { COLUMN_KEYS, USUAL_COLUMNS, columnNamed } from "page/heat.js";
import { remember } from "page/history.js";
import { inspect } from "page/inspector.js";
import { largest, largestFirst, present } from "page/lists.js";
import { data, fileOf, files, isAt, linesOf } from "page/model.js";
import { sassPane, sourcePane } from "page/panes.js";
import { chooser, prose } from "page/widgets.js";
import { baseName, shortened } from "page/words.js";

/** The parts of an address that this view reads, besides the file. */
export const SOURCE_KEYS = ["line", "instruction", "metric", "sass"];

/**
 * What the reader has chosen.
 * @typedef {object} Choice
 * @property {SourceFile} [file]
 * @property {number} [line]
 * @property {Instruction} [instruction]
 * @property {HeatColumn} [column]
 * @property {boolean} showsSass
 */

/**
 * What the address does not say is the kernel's hottest line.
 * @type {(kernel: Kernel | undefined, place: Place, usual: HeatColumn[]) => Choice}
 */
function firstChoice(kernel, place, usual) {
  const metric = nameIn(place, "metric", COLUMN_KEYS);
  const column = metric ? columnNamed(metric) : usual.at(0);
  const instruction = itemIn(place, "instruction", kernel?.instructions ?? []);
  const namedFile = itemIn(place, "file", files);
  const candidates = kernel?.lines.filter(line => (namedFile ? fileOf(line) === namedFile : fileOf(line))) ?? [];
  const hottest = largestFirst(candidates, line => column?.value(line) ?? 0).at(0);
  const file = namedFile ?? (instruction && fileOf(instruction)) ?? (hottest && fileOf(hottest));
  const namedLine = numberIn(place, "line", 1, file ? linesOf(file).length : 0);
  const line = namedLine ?? (instruction ? lineOf(instruction) : (hottest?.line ?? undefined));
  return { file, line, instruction, column, showsSass: nameIn(place, "sass", ["off"]) === undefined };
}

/** @param {Instruction} instruction */
const lineOf = instruction => (fileOf(instruction) ? (instruction.line ?? undefined) : undefined);

/** @type {(codes: Code[], usual: HeatColumn[], chosen?: HeatColumn) => Part} */
function columnOptions(codes, usual, chosen) {
  const names = new Set(present([...codes.flatMap(code => Object.keys(code.metrics)), chosen?.key]));
  const others = [...names].filter(name => !usual.some(column => column.key === name)).sort();
  /** @param {string} name */
  const option = name => {
    const meaning = data.metrics[name]?.meaning ?? columnNamed(name).title;
    return h("option", { value: name }, `${name}: ${shortened(meaning, 70)}`);
  };
  return [
    usual.map(column => h("option", { value: column.key }, column.title)),
    h("optgroup", { label: "Every other metric" }, others.map(option)),
  ];
}

/**
 * `kernel` is undefined for the host's code.
 * @type {(kernel: Kernel | undefined, place: Place) => Part}
 */
export function sourceView(kernel, place) {
  const lines = kernel?.lines ?? [];
  const instructions = kernel?.instructions ?? [];
  const codes = [...lines, ...instructions];
  const usual = USUAL_COLUMNS.filter(column => codes.some(column.value));
  const choice = firstChoice(kernel, place, usual);
  if (!choice.file && !instructions.length)
    return h("p.muted", "The report has neither source nor SASS of this kernel.");

  const tools = h(".row.small.muted.tools");
  const inspector = h("section.card.inspector", { "aria-live": "polite" });
  const longest = largest(instructions, instruction => instruction.sass.length);
  const bench = h(".workbench", { style: `--sass-letters: ${longest}` });
  /** @type {ReturnType<typeof sourcePane> | undefined} */
  let source;
  /** @type {ReturnType<typeof sassPane> | undefined} */
  let sass;

  function showChoice() {
    const { file, line, instruction, column } = choice;
    const at = file && line ? { file: file.path, line } : undefined;
    const related = instructions.filter(own => at && isAt(own, at));
    const hottestFirst = largestFirst(related, own => column?.value(own) ?? 0);
    source?.show(line ? line - 1 : undefined);
    sass?.show(
      instruction?.index,
      hottestFirst.map(own => own.index),
    );
    fill(inspector, inspect(kernel, at, instruction));
  }

  /** @param {Partial<Choice>} changes */
  function choose(changes) {
    const needsPanes = ["file", "column", "showsSass"].some(key => key in changes && changes[key] !== choice[key]);
    Object.assign(choice, changes);
    if (needsPanes) rebuildKeepingFocus();
    showChoice();
    const { file, line, instruction, column, showsSass } = choice;
    const metric = "column" in changes ? { metric: column?.key } : {};
    remember({ file: file?.index, line, instruction: instruction?.index, sass: showsSass ? null : "off", ...metric });
  }

  /** @param {string} key */
  const chooseColumn = key => choose({ column: columnNamed(key) });

  /** @param {Instruction} instruction */
  const chooseInstruction = instruction =>
    choose({ instruction, file: fileOf(instruction) ?? choice.file, line: lineOf(instruction) });

  /** @param {string} index */
  function chooseFile(index) {
    const file = files[+index];
    choose({ file, line: lines.find(line => fileOf(line) === file)?.line ?? 1, instruction: undefined });
  }

  function toolbar() {
    const { file, column, showsSass } = choice;
    const ownFiles = [...new Set(present([file, ...lines.map(fileOf)]))];
    const fileOptions = ownFiles.map(own => h("option", { value: own.index }, baseName(own.path)));
    const onchange = () => choose({ showsSass: !showsSass, instruction: undefined });
    const sassSwitch = h("input", { type: "checkbox", "aria-label": "Show SASS", checked: showsSass && "", onchange });
    return [
      file && ownFiles.length > 1 && chooser("File", fileOptions, file.index, chooseFile),
      column && chooser("Heat column", columnOptions(codes, usual, column), column.key, chooseColumn),
      column && h("span.meaning", prose(column.meaning)),
      file && instructions.length > 0 && h("label.row.push", sassSwitch, "Show SASS"),
    ];
  }

  function build() {
    const { file, column: active, showsSass } = choice;
    const columns = !active || usual.includes(active) ? usual : [...usual, active];
    const onChoose = line => choose({ line, instruction: undefined });
    source = file && sourcePane({ kernel, file, columns, active, onChoose, onColumn: chooseColumn });
    sass = instructions.length && (showsSass || !file) ? sassPane(instructions, active, chooseInstruction) : undefined;
    bench.classList.toggle("alone", !source || !sass);
    fill(bench, source?.element, sass?.element, inspector);
    fill(tools, toolbar());
  }

  /** The control that was used is made anew, so the focus goes to its successor. */
  function rebuildKeepingFocus() {
    const label = document.activeElement?.getAttribute("aria-label");
    build();
    const controls = [...tools.querySelectorAll("[aria-label]"), ...bench.querySelectorAll(".rows")];
    const successor = controls.find(control => control.ariaLabel === label) ?? bench.querySelector("button.active");
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  }

  build();
  // The lists can scroll only once they are on the page.
  queueMicrotask(showChoice);
  return [kernel && tools, bench];
}
