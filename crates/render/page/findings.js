// A finding: as a line in a list, as a card, and as a view of its own.

import { address, link } from "page/address.js";
import { h } from "page/dom.js";
import { asLastLeft } from "page/history.js";
import { laneCard } from "page/lanes.js";
import { kernelLink } from "page/links.js";
import { present } from "page/lists.js";
import { manualPage } from "page/markdown.js";
import { data, findings, kernelOf, placeName, run } from "page/model.js";
import { raceCard } from "page/race.js";
import { repairView } from "page/repair.js";
import { locatedCode } from "page/snippets.js";
import { card, prose, sign } from "page/widgets.js";
import { capital, counted, duration, percent } from "page/words.js";

/** @param {{message: string}} finding */
const title = finding => prose(capital(finding.message));

/** @param {NonNullable<Finding["gain"]>} gain */
function gainTag({ share, saved, base, base_time: baseTime }) {
  const how = run.time_basis === "modelled" && saved != null ? "Modelled" : "Estimated";
  const amount = saved == null ? "" : `${duration(saved)}, `;
  const whole = baseTime == null ? base : `${base} (${duration(baseTime)})`;
  return h("span.tag.gain.push", `${how} gain: ${amount}${percent(share)} of ${whole}`);
}

/** @param {Finding} finding */
function labels(finding) {
  const { severity, gain, count } = finding;
  const kernel = kernelOf(finding);
  return [
    h("span.badge." + severity, sign(severity), capital(severity)),
    h("code.muted", finding.kind),
    kernel && h("span.muted", "in ", kernelLink(kernel)),
    count > 1 && h("span.muted", counted(count, "time")),
    gain && gainTag(gain),
  ];
}

/** @param {Finding} finding */
function evidence(finding) {
  // A note of several lines is a picture made of characters, which a drawn one replaces.
  const notes = finding.notes.filter(note => !(finding.picture && note.includes("\n")));
  const items = notes.map(note => h("li", note.includes("\n") ? h("pre", note) : prose(capital(note))));
  const code = locatedCode(finding.locations, kernelOf(finding));
  return present([...code, items.length > 0 && h("ul.notes", items), repairView(finding)]);
}

/** @param {Finding} finding */
function invitation({ picture, race }) {
  if (picture) return "See the lanes";
  return race ? `See ${race.title.replace("The", "the")}` : "Read more";
}

/** @param {Finding} finding */
export function findingCard(finding) {
  const target = { finding: finding.index };
  const head = h(".row", h("span.rank", `${finding.index + 1}.`), labels(finding));
  return h(
    "article.card.finding." + finding.severity,
    h(".stack.tight", head, h("h2", link(target, title(finding)))),
    evidence(finding),
    h("", link(target, `${invitation(finding)} →`)),
  );
}

/** @type {(severity: Severity, content: Part, place: string | null) => HTMLElement} */
const brief = (severity, content, place) =>
  h(".brief", h("span", sign(severity)), h("span", content, " ", h("span.aside", place)));

/** @param {Finding} finding */
export function findingBrief(finding) {
  const at = finding.locations.at(0);
  const place = present([kernelOf(finding)?.name, at && placeName(at)]).join(" · ");
  return brief(finding.severity, link({ finding: finding.index }, title(finding)), place);
}

/** @param {OtherFinding} finding */
export const otherFindingBrief = finding => brief(finding.severity, title(finding), finding.place);

/** @type {(finding: Finding, place: Place) => Part} */
function picture(finding, place) {
  const kernel = kernelOf(finding);
  if (finding.race) return raceCard(finding, finding.race);
  if (!kernel || !finding.picture) return null;
  const { access, is_average: isAverage } = finding.picture;
  const average = () => !isAverage && "The finding's figures are averages over all the requests of its line.";
  return laneCard(kernel, kernel.accesses[access], place, average);
}

/** @type {(finding: Finding, place: Place) => Part} */
export function findingView(finding, place) {
  /** @type {(index: number, label: string) => Part} */
  const neighbour = (index, label) => index in findings && h("a.button", { href: address({ finding: index }) }, label);
  const trail = h(
    ".row",
    link(asLastLeft({ findings: "" }), "Findings"),
    h("span.muted", `/ ${finding.index + 1} of ${findings.length}`),
    h(".row.push", neighbour(finding.index - 1, "‹ Previous"), neighbour(finding.index + 1, "Next ›")),
  );
  const parts = evidence(finding);
  const hasPage = Object.hasOwn(data.manual, finding.kind);
  return [
    h(".stack.tight", trail, h("h1", title(finding)), h(".row", labels(finding))),
    parts.length > 0 && h("section.card." + finding.severity, parts),
    picture(finding, place),
    hasPage && card(["About ", h("code", finding.kind)], null, manualPage(data.manual[finding.kind])),
  ];
}
