// The data, with what the views look up in it. Any part of a report may be absent.

import { cached, largestFirst } from "page/lists.js";
import { baseName } from "page/words.js";

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { run, files, findings, kernels } = data;

/** @param {Indexed[]} items */
const enumerate = items => items.forEach((item, index) => (item.index = index));
[files, findings, kernels].forEach(enumerate);
kernels.flatMap(kernel => [kernel.accesses, kernel.instructions]).forEach(enumerate);
data.schedules.flatMap(schedule => [schedule.groups, schedule.operations]).forEach(enumerate);

export const rankedKernels = largestFirst(kernels, kernel => kernel.totals.share ?? 0);

/** @param {{kernel: number | null}} owner */
export const kernelOf = owner => (owner.kernel == null ? undefined : kernels[owner.kernel]);

const findingsByKernel = Map.groupBy(findings, finding => finding.kernel);
/** @param {Kernel} kernel */
export const findingsOf = kernel => findingsByKernel.get(kernel.index) ?? [];

const filesByPath = new Map(files.map(file => [file.path, file]));
/** @param {MaybeLine} at */
export const fileOf = at => (at.file == null ? undefined : filesByPath.get(at.file));

/** @type {(file: SourceFile) => string[]} */
export const linesOf = cached(file => file.content.replace(/\r?\n$/, "").split(/\r?\n/));

/** @type {(a: MaybeLine, b: MaybeLine) => boolean} */
export const isAt = (a, b) => a.file === b.file && a.line === b.line;

/** @param {MaybeLine} at */
export const placeName = at => (at.file == null ? "library code" : `${baseName(at.file)}:${at.line ?? "?"}`);

/**
 * Undefined if the report does not have the line.
 * @type {(at: MaybeLine) => string | undefined}
 */
export function sourceLine(at) {
  const file = fileOf(at);
  return file && at.line != null ? linesOf(file)[at.line - 1] : undefined;
}
