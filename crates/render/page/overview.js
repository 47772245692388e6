// What is wrong: the ranked findings, and what could not be checked.

import { link } from "page/address.js";
import { h } from "page/dom.js";
import { findingBrief, findingCard } from "page/findings.js";
import { totalsTable } from "page/kernels.js";
import { data, findings, kernelOf, kernels, rankedKernels, run } from "page/model.js";
import { locatedCode } from "page/snippets.js";
import { card, footnote, heading, notice, prose, sign } from "page/widgets.js";
import { capital, counted, duration } from "page/words.js";

const MOST_CARDS = 20;

function scope() {
  const { launches, time } = run.totals;
  const ran = `${counted(launches, "launch")} of ${counted(kernels.length, "kernel")}`;
  const took = time > 0 ? `, ${duration(time)} in all (${run.time_basis})` : "";
  return `${ran}${took}.${run.is_checked ? "" : " Races and other errors were not checked."}`;
}

/** @param {Gap} gap */
function gapCard(gap) {
  const badge = h("span.badge", sign("note"), "Not supported");
  return h(
    "article.card.note",
    h(".row", badge, h("span.muted", "a gap in warpsight, not a bug in your program")),
    h("h2", prose(capital(gap.message))),
    locatedCode(gap.locations, kernelOf(gap)),
  );
}

/** @type {(title: string, listed: Finding[]) => Part} */
const briefs = (title, listed) => listed.length > 0 && card(title, null, h(".stack.tight", listed.map(findingBrief)));

export function overviewView() {
  const serious = findings.filter(finding => finding.severity !== "note");
  const notes = findings.filter(finding => finding.severity === "note");
  const usesLibraries = data.library_calls.length + data.operators.length > 0;
  const libraries = link({ host: "" }, "calls of libraries or a framework's own kernels");
  const more = h("span.push", link({ kernels: "" }, "Compare them →"));
  return [
    heading(run.verdict, scope(), usesLibraries && [" It also has ", libraries, "."]),
    run.notices.map(notice),
    serious.slice(0, MOST_CARDS).map(findingCard),
    briefs("More findings", serious.slice(MOST_CARDS)),
    data.gaps.map(gapCard),
    kernels.length > 0 && card("Kernels", more, totalsTable(rankedKernels, run.totals)),
    briefs("Notes", notes),
    footnote(`Made by warpsight ${data.version}. Accuracy was checked on an H100 only.`),
  ];
}
