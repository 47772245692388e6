// Work that is not the user's own kernels: a framework's operators, and calls of closed libraries.

const FRAMEWORKS = { pytorch: "PyTorch", cupy: "CuPy" };
const MOST_LIBRARY_ROWS = 50;

function estimatesCard(title, remark, columns, rows) {
  const time = ["Time (modelled by a roofline)", row => duration(row.nanoseconds), true];
  const longest = largestFirst(rows, row => row.nanoseconds).slice(0, MOST_LIBRARY_ROWS);
  const omitted = rows.length > longest.length ? ` ${number(rows.length - longest.length)} more are in the JSON.` : "";
  return rows.length > 0 && card(title, null, table([...columns, time], longest), h("p.small.muted", remark + omitted));
}

function libraryCards() {
  return [
    estimatesCard(
      "Frameworks' own kernels",
      "These ran unanalysed. The option --framework-kernels analyses them.",
      [
        ["Operator", row => h("code.cut", row.name)],
        ["Framework", row => FRAMEWORKS[row.framework]],
        ["Launches", row => number(row.launches), true],
        ["Instructions (counted)", row => number(row.instructions), true],
      ],
      report.operators ?? [],
    ),
    estimatesCard(
      "Library calls",
      "These were computed on the host, so they have no counters, and their last bits may differ from a GPU's.",
      [
        ["Function", row => h("code", row.function)],
        ["Sizes", row => row.shape],
        ["First called at", row => row.call && placeName(row.call)],
        ["Calls", row => number(row.calls), true],
      ],
      report.library_calls ?? [],
    ),
  ];
}
