// A finding's repair as a diff, and the ways to take it away.

import { fill, h } from "page/dom.js";
import { colouredText, languageOf } from "page/highlight.js";
import { lineLink } from "page/links.js";
import { data, kernelOf } from "page/model.js";
import { snippet } from "page/snippets.js";
import { disclosure, footnote, prose, tag } from "page/widgets.js";

const SIGNS = { kept: "", removed: "−", added: "+" };
/** In milliseconds. */
const MESSAGE_TIME = 3000;

/**
 * What is left of a line without the start and the end that it shares with another.
 * @type {(line: string, other: string) => Span}
 */
function differingPart(line, other) {
  const shorter = Math.min(line.length, other.length);
  let start = 0;
  let end = 0;
  while (start < shorter && line[start] === other[start]) start++;
  while (start + end < shorter && line.at(-1 - end) === other.at(-1 - end)) end++;
  // A changed number or name is marked whole.
  const isWithinWord = at => /^\w\w$/.test(line.slice(Math.max(0, at - 1), at + 1));
  while (isWithinWord(start)) start--;
  while (isWithinWord(line.length - end)) end--;
  return [start, line.length - end];
}

/** @type {(label: string, content: string) => HTMLElement} */
function copyButton(label, content) {
  async function onclick() {
    try {
      await navigator.clipboard.writeText(content);
      fill(button, "Copied");
    } catch {
      fill(button, "The browser refused: select the text instead");
    }
    setTimeout(() => fill(button, label), MESSAGE_TIME);
  }
  const button = h("button", { onclick, "aria-live": "polite" }, label);
  return button;
}

/** @type {(hunk: Hunk, kernel?: Kernel) => HTMLElement} */
function hunkView({ file, rows }, kernel) {
  const removed = rows.filter(row => row.change === "removed");
  const added = rows.filter(row => row.change === "added");
  const drawn = rows.map(row => {
    const partner = row.change === "removed" ? added[removed.indexOf(row)] : removed[added.indexOf(row)];
    const marked = partner && removed.length === added.length ? differingPart(row.text, partner.text) : undefined;
    const code = colouredText(row.text, languageOf(file), marked);
    return h(".code-row." + row.change, h("span.line-number", row.line), h("span.change", SIGNS[row.change]), code);
  });
  // Kept lines between the added ones belong to what is pasted.
  const span = rows.slice(rows.findIndex(isChanged), rows.findLastIndex(isChanged) + 1);
  const pasted = span.flatMap(row => (row.change === "removed" ? [] : [row.text + "\n"])).join("");
  const place = lineLink({ file, line: span[0].line }, kernel);
  return snippet([place, added.length > 0 && h("span.push", copyButton("Copy the new text", pasted))], drawn);
}

/** @param {Hunk["rows"][number]} row */
const isChanged = row => row.change !== "kept";

/** @type {(finding: Finding, repair: Repair) => Part} */
function patchView(finding, { patch, folder }) {
  if (data.tuning)
    return footnote(
      prose("There is no patch, as this variant may differ from your files. Set its values and run again."),
    );
  if (patch == null)
    return footnote(prose("There is no patch, as these lines are not UTF-8. `warpsight fix` can change them."));
  const name = `${finding.kind}.patch`;
  const href = "data:text/x-diff;charset=utf-8," + encodeURIComponent(patch);
  const content = () =>
    h(
      ".stack.tight",
      h("pre.patch", patch),
      footnote(prose(`Apply it in \`${folder || "."}\`, with \`patch -p1 --binary < ${name}\`.`)),
    );
  return h(
    ".takeaway",
    disclosure(`patch-${finding.index}`, "The patch", content),
    h(".row", copyButton("Copy the patch", patch), h("a.button", { href, download: name }, "Save the patch")),
  );
}

/** @param {Finding} finding */
export function repairView(finding) {
  const { help, safety, repair } = finding;
  if (!help) return null;
  return h(
    ".stack.tight",
    h("p", h("strong", "Repair: "), prose(help), " ", safety && tag(safety)),
    repair && [repair.hunks.map(hunk => hunkView(hunk, kernelOf(finding))), patchView(finding, repair)],
  );
}
