// A finding, as a card in the ranked list and as a page of its own.

const PICTURED = {
  "bank-conflict": access => access.space === "shared",
  uncoalesced: access => access.space === "global",
  "constant-serialized": access => access.space === "constant",
  "local-memory": access => access.space === "local",
  "atomic-contention": access => access.kind === "atomic",
};

/** Of the accesses on its line, the one that a finding is most likely about. */
function picturedAccess(finding, kernel) {
  const [at, fits] = [finding.locations[0], Object.hasOwn(PICTURED, finding.kind) && PICTURED[finding.kind]];
  if (!at || !fits || !kernel) return null;
  const candidates = largestFirst(
    kernel.accesses.filter(it => isAt(it, at) && fits(it) && it.patterns.length),
    wasted,
  );
  return candidates.find(access => finding.message.includes(accessName(access))) ?? candidates[0];
}

const findingTitle = finding => prose(capital(finding.message));

function findingFacts(finding, kernel) {
  const { severity, gain, count } = finding;
  const saved = gain && `${duration(gain.nanoseconds)}, about ${percent(gain.share)} of the ${finding.kernel ? "kernel" : "run"}`;
  return [
    h("span.badge." + severity, sign(severity), capital(severity)),
    h("code.muted", finding.kind),
    kernel && h("span.muted", "in ", kernelLink(kernel)),
    count > 1 && h("span.muted", counted(count, "time")),
    gain?.share >= 0.01 &&
      h("span.tag.gain.push", `${basis(DURATION) === "modelled" ? "Modelled" : "Estimated"} gain: ${saved}`),
  ];
}

/** A note of several lines is a picture made of characters, which a drawn one replaces. */
function notes(finding, isDrawn) {
  const shown = finding.notes.filter(note => !(isDrawn && note.includes("\n")));
  const item = note => h("li", note.includes("\n") ? h("pre", note) : prose(capital(note)));
  return shown.length > 0 && h("ul.notes", shown.map(item));
}

function findingCard(finding) {
  const [kernel, place] = [kernelNamed.get(finding.kernel), { finding: finding.index }];
  const access = picturedAccess(finding, kernel);
  const invitation = access ? "See the lanes" : finding.racers ? "See the two threads" : "Read more";
  return h(
    "article.card.finding." + finding.severity,
    h(
      ".stack.tight",
      h(".row", h("span.rank", `${finding.index + 1}.`), findingFacts(finding, kernel)),
      h("h2", link(place, findingTitle(finding))),
    ),
    locatedCode(finding.locations, kernel),
    notes(finding, access),
    repair(finding, kernel),
    h("", link(place, `${invitation} →`)),
  );
}

function findingBrief(finding) {
  const [at, kernel] = [finding.locations[0], kernelNamed.get(finding.kernel)];
  const where = [kernel && shortened(kernel.name, 40), at && placeName(at)].filter(Boolean).join(" · ");
  return h(
    ".brief",
    h("span", sign(finding.severity)),
    h("span", link({ finding: finding.index }, findingTitle(finding)), " ", h("span.aside", where)),
  );
}

function findingView(finding) {
  const kernel = kernelNamed.get(finding.kernel);
  const [access, page] = [picturedAccess(finding, kernel), data.manual[finding.kind]];
  const neighbour = (by, label) =>
    findings[finding.index + by] && h("a.button", { href: address({ finding: finding.index + by }) }, label);
  const evidence = [locatedCode(finding.locations, kernel), notes(finding, access), repair(finding, kernel)]
    .flat()
    .filter(Boolean);
  return [
    h(
      ".stack.tight",
      h(
        ".row",
        link({}, "Findings"),
        h("span.muted", `/ ${finding.index + 1} of ${findings.length}`),
        h(".row.push", neighbour(-1, "‹ Previous"), neighbour(1, "Next ›")),
      ),
      h("h1", findingTitle(finding)),
      h(".row", findingFacts(finding, kernel)),
    ),
    evidence.length > 0 && h("section.card." + finding.severity, evidence),
    access ? laneCard(kernel, access, lanePicture(kernel, access)) : racePicture(finding, kernel),
    page && card(["About ", h("code", finding.kind)], null, markdown(page)),
  ];
}
