// The answer of `warpsight why`: a tree of values, each made from those below it.

import { h } from "page/dom.js";
import { locatedCode } from "page/snippets.js";
import { heading, notice, prose } from "page/widgets.js";
import { capital } from "page/words.js";

/** @param {NonNullable<Data["why"]>} tree */
export function whyView({ values, notes = [] }) {
  const root = h("section.card.note");
  /** The list of inputs that is open at each depth. */
  const open = [root];
  values.forEach(({ depth, subject, history, locations = [] }, index) => {
    const steps = history.map(step => h("p", prose(capital(step))));
    const inputs = h(".stack.inputs", steps, locatedCode(locations));
    const value = h("details.value", { open: "", "data-name": `value-${index}` }, h("summary", prose(subject)), inputs);
    open.length = Math.min(depth + 1, open.length);
    open[open.length - 1].append(value);
    open.push(inputs);
  });
  return [
    heading("Why this value", "Each value was made from those that are indented below it."),
    root,
    notes.map(notice),
  ];
}
