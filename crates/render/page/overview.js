// The first view: what is wrong, the ranked findings, and the kernels.

const MOST_CARDS = 20;
const ofSeverity = severity => findings.filter(finding => finding.severity === severity);
const shortCuts = report.short_cuts ?? {};
const leftOutWork = Boolean(shortCuts.unanalysed_launches || shortCuts.invalid_from_launch);
const isPartial = report.gaps.length > 0 || report.exit.signal != null || leftOutWork || shortCuts.ended_by != null;

function verdict() {
  const [errors, warnings] = ["error", "warning"].map(severity => ofSeverity(severity).length);
  const parts = [errors && `${counted(errors, "error")} to fix`, warnings && counted(warnings, "warning")].filter(
    Boolean,
  );
  if (parts.length) return list(parts) + (errors ? "" : " worth a look");
  if (isPartial) return "This report is incomplete";
  if (!kernels.length) return "No kernel was analysed";
  return report.analyses.includes("checks") ? "No errors or warnings" : "No warnings";
}

function scope() {
  const ran = `${counted(
    sum(kernels, kernel => kernel.launches),
    "launch",
  )} of ${counted(kernels.length, "kernel")}`;
  const time = isTimed ? `, ${duration(sum(kernels, weight))} in all (${basis(DURATION)})` : "";
  const unchecked = report.analyses.includes("checks") ? "" : " Races and other errors were not checked.";
  return `${ran}${time}.${unchecked}`;
}

function notices() {
  const { signal, status } = report.exit;
  const sentences = [
    signal != null && `The program was ended by signal ${signal}. The report covers what ran until then.`,
    leftOutWork && "Some blocks or launches were left out to save time, and were not checked.",
    shortCuts.ended_by && "warpsight ended the program early, as asked. The report covers what ran until then.",
    status && `The program exited with status ${status}.`,
    report.gaps.length && "The run met something that warpsight does not support, so this report is incomplete.",
    ...(report.measured?.notes ?? []).map(capital),
  ];
  return sentences.filter(Boolean).map(sentence => h("p.notice", prose(sentence)));
}

function kernelTable(rows) {
  const total = sum(rows, weight);
  const has = name => rows.some(kernel => metric(kernel, name));
  const waste = (title, { actual, ideal }) =>
    has(actual) && [title, it => excess(metric(it, actual), metric(it, ideal)), true];
  return table(
    [
      ["Kernel", kernel => (kernel.index == null ? h("code.cut", kernel.name) : kernelLink(kernel))],
      ["Launches", kernel => number(kernel.launches), true],
      has(DURATION) && [`Time (${basis(DURATION)})`, kernel => duration(metric(kernel, DURATION)), true],
      total > 0 && ["Share", kernel => bar(weight(kernel) / total)],
      has(INSTRUCTIONS) && [
        `Instructions (${basis(INSTRUCTIONS)})`,
        kernel => number(metric(kernel, INSTRUCTIONS)),
        true,
      ],
      waste("Shared passes", SPACES.shared),
      waste("Global sectors", SPACES.global),
      rows.some(kernel => kernel.timing) && ["Bound by", kernel => kernel.timing && boundName(kernel.timing.bound)],
    ],
    rows,
  );
}

function boundName(bound) {
  if (bound.throughput) return data.units[bound.throughput].replace(/^the /, "");
  return bound.latency ? ["latency: ", h("code", bound.latency)] : "launch cost";
}

function gapCard(gap) {
  return h(
    "article.card.note",
    h(
      ".row",
      h("span.badge", sign("note"), "Not supported"),
      h("span.muted", "a gap in warpsight, not a bug in your program"),
    ),
    h("h2", prose(capital(gap.message))),
    locatedCode(gap.locations, kernelNamed.get(gap.kernel)),
  );
}

function overviewView() {
  const serious = findings.filter(finding => finding.severity !== "note");
  const briefs = (title, items) => items.length > 0 && card(title, null, h(".stack.tight", items.map(findingBrief)));
  const otherGpu = other =>
    card(
      `On ${other.gpu}`,
      null,
      kernelTable(largestFirst(other.kernels, weight)),
      other.findings
        .filter(it => it.severity !== "note")
        .map(it =>
          h(
            ".brief",
            h("span", sign(it.severity)),
            h("span", findingTitle(it), h("span.aside", it.locations[0] && placeName(it.locations[0]))),
          ),
        ),
    );
  return [
    h(".stack.tight", h("h1", verdict()), h("p.lead.muted", scope())),
    notices(),
    serious.slice(0, MOST_CARDS).map(findingCard),
    briefs("More findings", serious.slice(MOST_CARDS)),
    report.gaps.map(gapCard),
    kernels.length > 0 && card("Kernels", null, kernelTable(rankedKernels)),
    libraryCards(),
    report.other_gpus?.map(otherGpu),
    briefs("Notes", ofSeverity("note")),
    h("p.small.muted", `Made by warpsight ${data.version}. Accuracy was checked on an H100 only.`),
  ];
}
