// Why a kernel's warps wait, and how near its units are to their peaks.

import { h } from "page/dom.js";
import { excerpt } from "page/highlight.js";
import { lineLink } from "page/links.js";
import { run } from "page/model.js";
import { bar, card, footnote, tag } from "page/widgets.js";
import { capital, percent } from "page/words.js";

/** @type {(selector: string, label: Part, share: number, isHot: boolean) => HTMLElement} */
const meter = (selector, label, share, isHot) =>
  h(selector, h("span", label), bar(share, isHot), h("span", percent(share)));

/** @param {Kernel} kernel */
export function stallCard(kernel) {
  if (!kernel.stalls.length) return null;
  const rows = kernel.stalls.map(stall => {
    const label = [h("code", { title: `Warps wait ${stall.brief}` }, stall.reason), " ", h("span.aside", stall.group)];
    const causes = stall.causes.map(cause =>
      h("p.blamed", `${percent(cause.share)} from `, lineLink(cause, kernel), " ", excerpt(cause)),
    );
    return h(
      "details.stall",
      { open: stall.is_top && "", "data-name": stall.reason },
      meter("summary.meter", label, stall.share, stall.is_top),
      h(".stack.tight", h("p", stall.explanation), causes),
    );
  });
  const base = footnote(
    "Every share, a reason's or a line's, is of all the cycles for which this kernel's warps stall.",
  );
  return card("Why warps stall", tag(run.time_basis), h(".stack.tight", rows), base);
}

/** @param {Kernel} kernel */
export function unitCard({ timing }) {
  if (!timing) return null;
  const rows = timing.units.map(unit => meter(".meter", capital(unit.name), unit.share, unit.is_bound));
  const overhead = percent(timing.launch_overhead);
  return card(
    "Use of each unit's peak",
    tag(run.time_basis),
    rows.length ? h(".stack.tight", rows) : h("p", "No unit reaches 1% of its peak."),
    timing.launch_overhead > 0 &&
      footnote(`These leave out the fixed cost of launching, which is ${overhead} of the kernel's time.`),
  );
}
