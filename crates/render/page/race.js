// The picture of a race: its two sides next to each other, and what is missing between them.

import { h } from "page/dom.js";
import { colouredText, excerpt, languageOf } from "page/highlight.js";
import { lineLink } from "page/links.js";
import { kernelOf } from "page/model.js";
import { card } from "page/widgets.js";
import { capital } from "page/words.js";

/** @type {(finding: Finding, race: Race) => HTMLElement} */
export function raceCard(finding, race) {
  const [earlier, later] = race.sides;
  const life = () => h(".life");
  const gap = () => [life(), h(""), life()];
  /** @param {SourceLocation} at */
  const act = at => {
    const place = h("span.small.push", lineLink(at, kernelOf(finding)));
    return h(".act", h(".row", h("span.badge", capital(at.label ?? "access")), place), excerpt(at));
  };
  const barrier = race.barrier && [" ", colouredText(race.barrier, languageOf(earlier.at.file))];
  const arrow = race.is_between_rounds ? "of the next round, yet may run first →" : "may run first →";
  const picture = h(
    ".race." + finding.severity,
    [h(".thread", capital(earlier.name)), h(""), h(".thread", capital(later.name))],
    gap(),
    [act(earlier.at), h(""), life()],
    gap(),
    h(".missing", h("strong", race.missing), barrier),
    gap(),
    [life(), h(".arrow", arrow), act(later.at)],
    gap(),
  );
  return card(race.title, h("span.muted", "Both touch the same bytes, and either may come first."), picture);
}
