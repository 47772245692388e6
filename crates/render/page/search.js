// Finds text anywhere in the report: findings, kernels, source, SASS and metrics.

import { link } from "page/address.js";
import { h } from "page/dom.js";
import { findingBrief } from "page/findings.js";
import { SASS, colouredText, languageOf } from "page/highlight.js";
import { kernelLink, lineLink } from "page/links.js";
import { data, files, findings, kernelOf, linesOf, rankedKernels } from "page/model.js";
import { card, heading, prose } from "page/widgets.js";
import { counted, hex, number } from "page/words.js";

const MOST_SHOWN = 100;

/** @type {<Match>(title: string, matches: Match[], draw: (match: Match) => Part) => {count: number, card: Part}} */
function section(title, matches, draw) {
  const count = matches.length;
  const extent = count > MOST_SHOWN ? `the first ${MOST_SHOWN} of ${number(count)}` : number(count);
  const rows = matches.slice(0, MOST_SHOWN).map(match => h(".row.match", draw(match)));
  return { count, card: count > 0 && card(title, h("span.muted", extent), h(".stack.tight", rows)) };
}

/** For each line that ran, the kernel of most weight that ran it. */
function kernelsByLine() {
  const entries = rankedKernels.toReversed().flatMap(kernel => kernel.lines.map(line => ({ kernel, line })));
  return new Map(entries.map(({ kernel, line }) => [`${line.line} ${line.file}`, kernel]));
}

/** @param {string} query */
export function searchView(query) {
  const wanted = query.trim().toLowerCase();
  if (!wanted)
    return heading("Search", "Type in the box above to look through findings, kernels, source, SASS and metrics.");
  /** @param {(string | null | undefined)[]} texts */
  const matches = (...texts) => texts.some(text => text?.toLowerCase().includes(wanted));
  /** @type {(code: string, language: RegExp) => HTMLElement} */
  const marked = (code, language) => {
    const start = code.toLowerCase().indexOf(wanted);
    return colouredText(code, language, [start, start + wanted.length]);
  };
  const runBy = kernelsByLine();
  const lines = files.flatMap(file =>
    linesOf(file).flatMap((text, index) => (matches(text) ? [{ file: file.path, line: index + 1, text }] : [])),
  );
  const instructions = rankedKernels.flatMap(kernel =>
    kernel.instructions
      .filter(({ sass, offset }) => matches(sass) || hex(offset) === wanted)
      .map(instruction => ({ kernel, instruction })),
  );
  const found = findings.filter(finding =>
    matches(finding.kind, finding.message, finding.help, kernelOf(finding)?.name, ...finding.notes),
  );
  const metrics = Object.entries(data.metrics).filter(([name, { meaning }]) => matches(name, meaning));
  const sections = [
    section(
      "Kernels",
      rankedKernels.filter(kernel => matches(kernel.name, kernel.full_name)),
      kernelLink,
    ),
    section("Findings", found, findingBrief),
    section("Source", lines, at => [
      lineLink(at, runBy.get(`${at.line} ${at.file}`)),
      marked(at.text.trim(), languageOf(at.file)),
    ]),
    section("SASS", instructions, ({ kernel, instruction }) => [
      link(
        { kernel: kernel.index, tab: "source", instruction: instruction.index },
        `${kernel.name} ${hex(instruction.offset)}`,
      ),
      matches(instruction.sass) ? marked(instruction.sass, SASS) : colouredText(instruction.sass, SASS),
    ]),
    section("Metrics", metrics, ([name, { meaning }]) => [h("code.breaks", name), h("span.muted", prose(meaning))]),
  ];
  const total = sections.reduce((sum, { count }) => sum + count, 0);
  return [
    h("h1", total ? counted(total, "match") : "No match", " for ", h("code.quoted", query)),
    sections.map(own => own.card),
  ];
}
