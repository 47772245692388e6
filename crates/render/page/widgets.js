// The small pieces that views are made of.

import { link } from "page/address.js";
import { append, h, svg } from "page/dom.js";
import { present } from "page/lists.js";
import { capital, rounded } from "page/words.js";

/** The third item of a column whose cells are numbers. */
export const NUMBERS = true;

/** @param {Part} content */
export const tag = content => h("span.tag", content);

/** @type {(title: Part, aside: Part, ...parts: Part[]) => HTMLElement} */
export const card = (title, aside, ...parts) => h("section.card", h(".row", h("h2", title), aside), parts);

/** @type {(title: Part, ...lead: Part[]) => HTMLElement} */
export const heading = (title, ...lead) => h(".stack.tight", h("h1", title), h("p.lead.muted", lead));

/** @param {Part[]} parts */
export const footnote = (...parts) => h("p.small.muted", parts);

/** @param {string} sentence */
export const notice = sentence => h("p.notice", prose(capital(sentence)));

/** @type {(share: number, isHot?: boolean) => HTMLElement} */
export const bar = (share, isHot) =>
  h(isHot ? "span.bar.hot" : "span.bar", h("span", { style: `width: ${100 * Math.min(1, share)}%` }));

/** @param {string} colour */
export const swatch = colour => h("span.swatch", { style: `--fill: var(--${colour})` });

/**
 * The report's sentences put code in backquotes.
 * @param {string} sentence
 */
export const prose = sentence => sentence.split("`").map((part, index) => (index % 2 ? h("code.quoted", part) : part));

/** @param {([Part, Part] | Absent)[]} pairs */
export function facts(pairs) {
  const items = present(pairs).map(([name, value]) => h("", h("dt", name), h("dd", value)));
  return h("dl.facts", items);
}

/**
 * How many times the ideal, marked if that is worth a look.
 * @param {Cost} cost
 */
export function excess({ actual, ratio }) {
  if (!actual || ratio == null) return h("span.muted", "–");
  if (ratio <= 1) return h("span.muted", "ideal");
  return h(ratio > 1.1 ? "span.waste" : "span", `${rounded(ratio)}× ideal`);
}

/** @type {<Row>(rows: Row[], columns: (Column<Row> | Absent)[]) => HTMLElement} */
export function table(rows, columns) {
  const shown = present(columns);
  const titles = shown.map(([title, , isNumber]) => h(isNumber ? "th.number" : "th", title));
  const cells = row => shown.map(([, cell, isNumber]) => h(isNumber ? "td.number" : "td", cell(row)));
  const body = rows.map(row => h("tr", cells(row)));
  return h(".scroll", h("table", h("thead", h("tr", titles)), h("tbody", body)));
}

/**
 * A `details` whose content is made when it is first opened. The history keeps it open by its name.
 * @type {(name: string, summary: Part, content: () => Part) => HTMLElement}
 */
export function disclosure(name, summary, content) {
  const details = h("details", { "data-name": name }, h("summary", summary));
  details.addEventListener("toggle", () => append(details, content()), { once: true });
  return details;
}

const SIGNS = {
  error: ["M7 0a7 7 0 100 14A7 7 0 007 0", "M4.7 4.7l4.6 4.6m0-4.6L4.7 9.3"],
  warning: ["M7 0l7 13.5H0z", "M7 5.3v3.2m0 2.6v.1"],
  note: ["M1 1h12v12H1z", "M7 4v.1M7 6.7v3.5"],
};

/**
 * Each severity has a shape of its own.
 * @param {Severity} severity
 */
export function sign(severity) {
  const [shape, glyph] = SIGNS[severity];
  const attributes = { viewBox: "0 0 14 14", role: "img", "aria-label": severity };
  return svg(`svg.sign.${severity}`, attributes, svg("path", { d: shape }), svg("path.glyph", { d: glyph }));
}

/** @param {{label: string, target: Target, isCurrent: boolean}[]} items */
export function tabs(items) {
  const links = items.map(({ label, target, isCurrent }) =>
    link(target, { "aria-current": isCurrent && "page" }, label),
  );
  return h("nav.tabs", { "aria-label": "Views" }, links);
}

/** @type {(label: string, options: Part, value: string | number, onChoose: (value: string) => void) => HTMLElement} */
export function chooser(label, options, value, onChoose) {
  const select = h("select", options, { "aria-label": label, onchange: () => onChoose(select.value) });
  select.value = String(value);
  return h("label.small.muted", `${label} `, select);
}
