// Colours source text by its words. It needs no grammar, so it copes with any file.

import { h } from "page/dom.js";
import { cached } from "page/lists.js";
import { linesOf, sourceLine } from "page/model.js";

/** @param {string} words */
const anyOf = words => `\\b(?:${words.trim().split(/\s+/).join("|")})\\b`;
const NUMBER = /\b\d[\w.]*/.source;

/** @type {(patterns: Record<string, RegExp | string>, flags?: string) => RegExp} */
function language(patterns, flags = "") {
  const groups = Object.entries(patterns).map(([kind, pattern]) => `(?<${kind}>${new RegExp(pattern).source})`);
  return new RegExp([...groups, "[A-Za-z_]\\w*"].join("|"), "gm" + flags);
}

const CPP = language({
  comment: /\/\/.*|\/\*[^]*?(?:\*\/|(?![^]))/,
  string: /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n]){1,8}'/,
  keyword:
    "#[ \\t]*\\w+|" +
    anyOf(`
    alignas asm auto bool break case catch char class const constexpr continue decltype default delete do double else
    enum extern false float for goto if inline int long namespace new nullptr operator private public
    (?:reinterpret|static|const)_cast return short signed size_t sizeof static static_assert struct switch template
    this true try typedef typename union unsigned using u?int\\d+_t virtual void volatile while`),
  builtin: anyOf("__\\w+ threadIdx blockIdx blockDim gridDim warpSize dim3 atomic[A-Z]\\w* cuda[A-Z]\\w*"),
  literal: NUMBER,
});

/** @param {RegExp} comment */
const fortran = comment =>
  language(
    {
      builtin:
        "!\\$cuf.*|!@cuf|" +
        anyOf(`
    attributes global device shared constant managed pinned threadIdx blockIdx blockDim gridDim warpSize dim3
    sync(?:threads|warp)\\w* threadfence\\w* atomic\\w+ cuda\\w+`),
      comment,
      string: /"[^"\n]*"?|'[^'\n]*'?/,
      keyword:
        /#[ \t]*\w+|\.(?:and|or|not|eqv?|ne|[lg][te]|true|false)\./.source +
        "|" +
        anyOf(`
    allocatable (?:de)?allocate call case character complex contains cycle dimension do double else(?:if)? end(?:do|if)?
    exit function if implicit integer intent interface logical module none only parameter precision print program real
    result return select stop subroutine then type use value volatile while write`),
      literal: NUMBER,
    },
    "i",
  );

const PYTHON = language({
  comment: /#.*/,
  string: /"""[^]*?(?:"""|(?![^]))|'''[^]*?(?:'''|(?![^]))|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/,
  keyword: anyOf(`
    and as assert break class continue def del elif else except False finally for from global if import in is lambda
    None not or pass raise return True try while with yield`),
  builtin: "@[\\w.]+|" + anyOf("cuda tl threadIdx blockIdx blockDim gridDim syncthreads"),
  literal: NUMBER,
});

export const SASS = language({ builtin: /^@\S+/, keyword: /(?<=^|^@\S+ +)[A-Z][\w.]*/, literal: NUMBER });
const LANGUAGES = [
  [/\.py$/i, PYTHON],
  [/\.(f|for|ftn)$/i, fortran(/!.*|^[c*].*/)],
  [/\.(cuf|f\d+)$/i, fortran(/!.*/)],
];

/** @param {string | null} path */
export const languageOf = path => LANGUAGES.find(([ending]) => ending.test(path ?? ""))?.[1] ?? CPP;

/** @type {(lines: string[], pattern: RegExp) => Token[][]} */
function tokenize(lines, pattern) {
  const tokens = lines.map(() => /** @type {Token[]} */ ([]));
  let line = 0;
  let lineStart = 0;
  for (const match of lines.join("\n").matchAll(pattern)) {
    const kind = Object.entries(match.groups ?? {}).find(([, matched]) => matched != null)?.[0];
    if (!kind) continue;
    while (match.index > lineStart + lines[line].length) {
      lineStart += lines[line].length + 1;
      line++;
    }
    match[0].split("\n").forEach((part, further) => {
      const start = further ? 0 : match.index - lineStart;
      tokens[line + further].push([start, start + part.length, kind]);
    });
  }
  return tokens;
}

/**
 * One line, with some characters in a `mark`.
 * @type {(line: string, tokens: Token[], marked?: Span) => HTMLElement}
 */
function coloured(line, tokens, [markStart, markEnd] = [0, 0]) {
  /** @type {(from: number, to: number) => Part} */
  function part(from, to) {
    const nodes = [];
    let done = from;
    for (const [start, end, kind] of tokens) {
      if (end <= from || start >= to) continue;
      const first = Math.max(done, start);
      const last = Math.min(end, to);
      nodes.push(line.slice(done, first), h("span." + kind, line.slice(first, last)));
      done = last;
    }
    return [nodes, line.slice(done, to)];
  }
  const mark = markEnd > markStart && h("mark", part(markStart, markEnd));
  return h("code", part(0, markStart), mark, part(markEnd, line.length));
}

/** @type {(line: string, pattern: RegExp, marked?: Span) => HTMLElement} */
export const colouredText = (line, pattern, marked) => coloured(line, tokenize([line], pattern)[0], marked);

/** @type {(file: SourceFile) => Token[][]} */
export const tokensOf = cached(file => tokenize(linesOf(file), languageOf(file.path)));

/** @type {(file: SourceFile, line: number, marked?: Span) => HTMLElement} */
export const colouredLine = (file, line, marked) => coloured(linesOf(file)[line - 1], tokensOf(file)[line - 1], marked);

/**
 * A line without its indentation.
 * @param {MaybeLine} at
 */
export const excerpt = at => colouredText(sourceLine(at)?.trim() ?? "", languageOf(at.file));
