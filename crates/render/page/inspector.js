// What is known of the chosen line: its figures, its accesses and its findings.

import { link } from "page/address.js";
import { h } from "page/dom.js";
import { findingBrief } from "page/findings.js";
import { USUAL_COLUMNS } from "page/heat.js";
import { SASS, colouredText, excerpt } from "page/highlight.js";
import { accessTarget } from "page/links.js";
import { largestFirst } from "page/lists.js";
import { findings, findingsOf, isAt, placeName } from "page/model.js";
import { excess, prose } from "page/widgets.js";
import { capital, hex, list, number, percent } from "page/words.js";

/** @param {Line} line */
function figures(line) {
  const counts = USUAL_COLUMNS.filter(column => column.key !== "stalls" && column.value(line) > 0);
  const reasons = line.stall_reasons.map(([reason, share]) => `${percent(share)} \`${reason}\``);
  const stalls = `It causes ${percent(line.stall_share)} of the kernel's stalls: ${list(reasons)}.`;
  return [
    counts.map(column => `${column.title}: ${number(column.value(line))}. `),
    reasons.length > 0 && prose(stalls),
  ];
}

/** @type {(kernel: Kernel, at: MaybeLine) => Part} */
function accessLinks(kernel, at) {
  const own = kernel.accesses.filter(access => isAt(access, at));
  const byName = Map.groupBy(
    largestFirst(own, access => access.wasted),
    access => access.name,
  );
  return [...byName].map(([name, [worst]]) =>
    h("span.access", link(accessTarget(kernel, worst), prose(capital(name))), ": ", excess(worst.cost)),
  );
}

/** @type {(kernel: Kernel | undefined, at: MaybeLine | undefined, instruction?: Instruction) => Part} */
export function inspect(kernel, at, instruction) {
  const sass = instruction && h(".row", h("code.muted", hex(instruction.offset)), colouredText(instruction.sass, SASS));
  if (!at) return [sass, h("p.muted", "This code has no source line in the report.")];
  const line = kernel?.lines.find(own => isAt(own, at));
  const found = (kernel ? findingsOf(kernel) : findings).filter(finding =>
    finding.locations.some(own => isAt(own, at)),
  );
  return [
    h(".row", h("h3", placeName(at)), excerpt(at), kernel && h(".row.small.push", accessLinks(kernel, at))),
    sass,
    kernel && h("p.small.muted", line ? figures(line) : "This kernel ran no code of this line."),
    found.map(findingBrief),
  ];
}
