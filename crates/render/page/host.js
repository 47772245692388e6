// Work that is not the user's own kernels: the host's CUDA calls, closed libraries and a framework's operators.

import { h } from "page/dom.js";
import { findingBrief } from "page/findings.js";
import { lineLink } from "page/links.js";
import { largestFirst } from "page/lists.js";
import { data, findings } from "page/model.js";
import { NUMBERS, card, footnote, table, tag } from "page/widgets.js";
import { duration, number, size } from "page/words.js";

const { host_calls: hostCalls, library_calls: libraryCalls, operators } = data;
const hostFindings = findings.filter(finding => finding.kernel == null || finding.kind === "host-race");

export const hasHostWork = hostCalls.length + libraryCalls.length + operators.length > 0;

/** @type {<Row extends {nanoseconds: number}>(rows: Row[]) => Row[]} */
const longestFirst = rows => largestFirst(rows, row => row.nanoseconds);

function libraryCard() {
  const calls = table(longestFirst(libraryCalls), [
    ["Function", row => h("code", row.function)],
    ["Sizes", row => row.shape],
    ["First called at", row => row.call && lineLink(row.call)],
    ["Calls", row => number(row.calls), NUMBERS],
    libraryCalls.some(row => row.skipped) && ["Left out for the budget", row => number(row.skipped ?? 0), NUMBERS],
    ["Time", row => duration(row.nanoseconds), NUMBERS],
  ]);
  const remark =
    "These were computed on the host, so they have no counters, and their last bits may differ from a GPU's.";
  return card("Library calls", tag("modelled by a roofline"), calls, footnote(remark));
}

function operatorCard() {
  const rows = table(longestFirst(operators), [
    ["Operator", row => h("code.cut", row.name)],
    ["Framework", row => row.framework],
    ["Launches", row => number(row.launches), NUMBERS],
    ["Instructions (counted)", row => number(row.instructions), NUMBERS],
    ["Time", row => duration(row.nanoseconds), NUMBERS],
  ]);
  const remark = footnote("These ran unanalysed. The option --framework-kernels analyses them.");
  return card("Frameworks' own kernels", tag("modelled by a roofline"), rows, remark);
}

function callCard() {
  const calls = table(hostCalls, [
    ["Call", row => h("code", row.api)],
    ["Line", row => row.call && lineLink(row.call)],
    ["Calls", row => number(row.calls), NUMBERS],
    ["Size", row => row.bytes > 0 && size(row.bytes), NUMBERS],
    ["In the calls", row => duration(row.overhead), NUMBERS],
    ["Waiting for the GPU", row => row.waited > 0 && duration(row.waited), NUMBERS],
  ]);
  return card("The host's CUDA calls", tag("modelled"), calls);
}

export const hostView = () => [
  h("h1", "Host and libraries"),
  hostFindings.length > 0 &&
    card("Findings in the host's code", null, h(".stack.tight", hostFindings.map(findingBrief))),
  libraryCalls.length > 0 && libraryCard(),
  operators.length > 0 && operatorCard(),
  hostCalls.length > 0 && callCard(),
];
