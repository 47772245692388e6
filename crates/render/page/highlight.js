// Colours source text by its words. It needs no grammar, so it copes with any file.

const anyOf = words => `\\b(?:${words.trim().split(/\s+/).join("|")})\\b`;
const NUMBER = /\b\d[\w.]*/.source;

function language(patterns, flags = "") {
  const groups = Object.entries(patterns).map(([kind, it]) => `(?<${kind}>${it.source ?? it})`);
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

const SASS = language({ builtin: /^@\S+/, keyword: /(?<=^|^@\S+ +)[A-Z][\w.]*/, literal: NUMBER });
const LANGUAGES = [
  [/\.py$/i, PYTHON],
  [/\.(f|for|ftn)$/i, fortran(/!.*|^[c*].*/)],
  [/\.(cuf|f\d+)$/i, fortran(/!.*/)],
];
const languageOf = path => LANGUAGES.find(([ending]) => ending.test(path))?.[1] ?? CPP;

/** For each line, its tokens as a start, an end and a kind. */
function tokenize(lines, pattern) {
  const tokens = lines.map(() => []);
  let [line, lineStart] = [0, 0];
  for (const match of lines.join("\n").matchAll(pattern)) {
    const kind = Object.keys(match.groups).find(name => match.groups[name] != null);
    if (!kind) continue;
    while (match.index > lineStart + lines[line].length) lineStart += lines[line++].length + 1;
    match[0].split("\n").forEach((part, more) => {
      const start = more ? 0 : match.index - lineStart;
      tokens[line + more].push([start, start + part.length, kind]);
    });
  }
  return tokens;
}

/** One line, with the characters from `marked[0]` to `marked[1]` in a `mark`. */
function coloured(line, tokens, marked = [0, 0]) {
  const part = (from, to) => {
    const nodes = [];
    for (const [start, end, kind] of tokens) {
      if (end <= from || start >= to) continue;
      nodes.push(line.slice(from, Math.max(from, start)));
      nodes.push(h("span." + kind, line.slice(Math.max(from, start), (from = Math.min(end, to)))));
    }
    return [nodes, line.slice(from, to)];
  };
  const [start, end] = marked;
  return h("code", part(0, start), end > start && h("mark", part(start, end)), part(end, line.length));
}

const colouredText = (line, pattern, marked) => coloured(line, tokenize([line], pattern)[0], marked);

const tokensOf = file => (file.tokens ??= tokenize(linesOf(file), languageOf(file.path)));
const colouredLine = (file, line, marked) => coloured(linesOf(file)[line - 1], tokensOf(file)[line - 1], marked);
