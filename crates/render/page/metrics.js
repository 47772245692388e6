// Raw metrics, each with its meaning.

import { h } from "page/dom.js";
import { data } from "page/model.js";
import { NUMBERS, disclosure, prose, table } from "page/widgets.js";
import { decimal } from "page/words.js";

/** @type {(title: string, values: () => [string, number][]) => HTMLElement} */
export const metricList = (title, values) =>
  disclosure("metrics", title, () =>
    table(values().sort(), [
      ["Metric", ([name]) => h("code.breaks", name)],
      ["Value", ([, value]) => decimal(value), NUMBERS],
      ["Basis", ([name]) => data.metrics[name].basis],
      ["Meaning", ([name]) => h(".wraps.small", prose(data.metrics[name].meaning))],
    ]),
  );
