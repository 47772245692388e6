// The lines that a finding names.

import { h } from "page/dom.js";
import { colouredLine, tokensOf } from "page/highlight.js";
import { lineLink } from "page/links.js";
import { fileOf, linesOf, sourceLine } from "page/model.js";
import { prose } from "page/widgets.js";

/** @type {(caption: Part, rows: Part) => HTMLElement} */
export const snippet = (caption, rows) => h("figure.snippet", h("figcaption.row", caption), h(".scroll", h("", rows)));

/** @type {(file: SourceFile, at: SourceLocation) => Span} */
function markedPart(file, at) {
  const line = linesOf(file)[at.line - 1];
  if (!at.columns) {
    const comment = tokensOf(file)[at.line - 1].find(([, end, kind]) => kind === "comment" && end === line.length);
    return [line.length - line.trimStart().length, line.slice(0, comment?.[0]).trimEnd().length];
  }
  // The report counts bytes, and JavaScript counts UTF-16 units.
  const bytes = new TextEncoder().encode(line);
  const units = end => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, end)).length;
  return [units(at.columns[0]), units(at.columns[1])];
}

/** @type {(file: SourceFile, onLine: SourceLocation[]) => Part} */
function labelledLine(file, onLine) {
  const { line } = onLine[0];
  const remarks = onLine.map(at => {
    const indent = h("span.indent", linesOf(file)[line - 1].slice(0, markedPart(file, at)[0]));
    const remark = h("span.remark", "↑ ", prose(at.label ?? ""));
    return Boolean(at.label) && h(".code-row.label", h("span.line-number"), indent, remark);
  });
  const code = colouredLine(file, line, markedPart(file, onLine[0]));
  return [h(".code-row.located", h("span.line-number", line), code), remarks];
}

/** @type {(locations: SourceLocation[], kernel?: Kernel) => Part[]} */
export function locatedCode(locations, kernel) {
  return [...Map.groupBy(locations, at => at.file).values()].map(inFile => {
    const file = fileOf(inFile[0]);
    const known = inFile.filter(at => sourceLine(at) !== undefined);
    if (!file || !known.length) {
      return inFile.map(at => h("p", h("code", `${at.file}:${at.line}`), " ", prose(at.label ?? "")));
    }
    const lines = [...Map.groupBy(known, at => at.line)].sort(([a], [b]) => a - b);
    const rows = lines.map(([line, onLine], index) => [
      index > 0 && lines[index - 1][0] + 1 < line && h(".code-row", h("span.line-number", "⋮")),
      labelledLine(file, onLine),
    ]);
    return snippet(lineLink(inFile[0], kernel), rows);
  });
}
