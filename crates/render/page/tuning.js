// What `warpsight tune` found: every variant, the fastest first.

import { h } from "page/dom.js";
import { largest } from "page/lists.js";
import { kernels } from "page/model.js";
import { NUMBERS, bar, card, footnote, heading, notice, prose, table } from "page/widgets.js";
import { counted, decimal, duration, number, percent } from "page/words.js";

/** @param {Variant} variant */
function measuredCell({ measured }) {
  return (
    measured && [
      duration(measured.median),
      h(".small.muted", `${duration(measured.least)} to ${duration(measured.most)}`),
    ]
  );
}

/** @param {Variant} variant */
const outcomeCell = ({ is_sound: isSound, outcome, detail }) =>
  h(".wraps", h(isSound ? "span" : "span.waste", outcome), detail && h(".small.muted", prose(detail)));

/** @param {Tuning} tuning */
export function tuningView({ best, measured_on: gpu, variants, notes }) {
  const slowest = largest(variants, variant => variant.relative_time ?? 0);
  const settings = variants.at(0)?.settings ?? [];
  /** @type {(setting: Variant["settings"][number], index: number) => Column<Variant>} */
  const settingColumn = ({ name }, index) => [h("code", name), variant => h("code", variant.settings[index]?.value)];
  /** @type {(cell: (kernel: Variant["kernels"][number]) => Part) => (variant: Variant) => Part} */
  const ofLongest = cell => variant => variant.kernels.slice(0, 1).map(cell);
  const rows = table(variants, [
    ...settings.map(settingColumn),
    gpu != null && ["Time (measured)", measuredCell, NUMBERS],
    ["Time (modelled)", ({ modelled }) => modelled != null && duration(modelled), NUMBERS],
    [
      "Against the best",
      ({ relative_time: time }) => time != null && h("span.share", bar(time / slowest), `${decimal(time)}×`),
    ],
    ["Registers", ofLongest(kernel => kernel.registers), NUMBERS],
    ["Shared bytes", ofLongest(kernel => number(kernel.shared_bytes)), NUMBERS],
    ["Possible occupancy", ofLongest(kernel => percent(kernel.occupancy)), NUMBERS],
    ["Bound by", ofLongest(kernel => h(".wraps", prose(kernel.bound)))],
    ["Results", outcomeCell],
  ]);
  const ranking = gpu == null ? "their modelled times" : `their times on a real ${gpu}`;
  const rest = best != null && kernels.length > 0 && " The other views are of the best one's run.";
  const hasSeveral = variants.some(variant => variant.kernels.length > 1);
  return [
    heading(
      best == null ? "No variant can be named best" : ["The best variant is ", h("code", best)],
      `${counted(variants.length, "variant")}, ranked by ${ranking}.`,
      rest,
    ),
    notes.map(notice),
    card(
      "Variants",
      null,
      rows,
      hasSeveral && footnote("Registers, shared bytes, occupancy and the bound are those of the longest kernel."),
    ),
  ];
}
