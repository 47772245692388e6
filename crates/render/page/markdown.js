// A page of the manual, which comes already parsed.

import { h } from "page/dom.js";
import { colouredText, languageOf } from "page/highlight.js";

/** @type {(node: MarkdownNode) => Part} */
function element(node) {
  if (typeof node === "string") return node;
  if (node.tag !== "pre") return h(node.tag === "code" ? "code.quoted" : node.tag, node.children.map(element));
  const language = languageOf(node.language === "fortran" ? ".cuf" : ".cu");
  const lines = node.children.join("").trimEnd().split("\n");
  return h(
    "pre",
    lines.map(line => [colouredText(line, language), "\n"]),
  );
}

/** @param {MarkdownNode[]} nodes */
export const manualPage = nodes => h(".prose", nodes.map(element));
