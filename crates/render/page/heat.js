// The heat columns beside source and SASS.

import { h } from "page/dom.js";
import { largest } from "page/lists.js";
import { data, run } from "page/model.js";
import { compact, decimal, percent } from "page/words.js";

/** @type {(name: string, title?: string) => HeatColumn} */
const metricColumn = (name, title = "Chosen metric") => ({
  key: name,
  title,
  meaning: `${data.metrics[name].meaning} (${data.metrics[name].basis})`,
  value: code => code.metrics[name] ?? 0,
  format: compact,
});

/** @type {HeatColumn[]} */
export const USUAL_COLUMNS = [
  {
    key: "stalls",
    title: "Stalls caused",
    meaning: `The share of all the kernel's stalls that this code causes (${run.time_basis})`,
    value: code => code.stall_share,
    format: percent,
  },
  ...data.heat_columns
    .filter(({ metric }) => metric in data.metrics)
    .map(({ metric, title }) => metricColumn(metric, title)),
];

export const COLUMN_KEYS = ["stalls", ...Object.keys(data.metrics)];

/** @param {string} key */
export const columnNamed = key => USUAL_COLUMNS.find(column => column.key === key) ?? metricColumn(key);

/**
 * Gives the function that draws a column's cell. The hottest of `all` has the full colour.
 * @type {(column: HeatColumn, all: Code[], isActive: boolean) => (code?: Code) => HTMLElement}
 */
export function heatCells(column, all, isActive) {
  const hottest = largest(all, column.value);
  const selector = isActive ? "span.heat.active" : "span.heat";
  return code => {
    const value = code ? column.value(code) : 0;
    if (!value) return h(selector);
    const exact = column.format === percent ? `${decimal(100 * value)}%` : decimal(value);
    return h(
      selector,
      { style: `--share: ${value / hottest}`, title: `${column.title}: ${exact}` },
      column.format(value),
    );
  };
}
