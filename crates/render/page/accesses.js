// Every memory instruction of a kernel, and the picture of the chosen one.

import { itemIn, link } from "page/address.js";
import { append, fill, h } from "page/dom.js";
import { remember } from "page/history.js";
import { laneCard } from "page/lanes.js";
import { accessTarget, lineLink } from "page/links.js";
import { largestFirst } from "page/lists.js";
import { run } from "page/model.js";
import { NUMBERS, card, excess, prose, table, tag } from "page/widgets.js";
import { capital, counted, hex, number, plural, rounded } from "page/words.js";

const MOST_LISTED = 500;

/** @param {Access} access */
const averageCost = ({ average, unit }) =>
  average == null ? "–" : `${rounded(average)} ${average === 1 ? unit : plural(unit)}`;

/** @type {(kernel: Kernel, access: Access, place: Place) => Part} */
function pictureOf(kernel, access, place) {
  if (!access.patterns.length) return h("p.muted", "The report has no sample of this access's lanes.");
  const average = `This instruction's ${counted(access.requests, "request")} take ${averageCost(access)} on average.`;
  return laneCard(kernel, access, place, pattern => !pattern.is_average && average);
}

/** @type {(kernel: Kernel, place: Place) => Part} */
export function accessesView(kernel, place) {
  const ranked = largestFirst(kernel.accesses, access => access.wasted);
  const first = itemIn(place, "access", kernel.accesses) ?? ranked.at(0);
  if (!first) return h("p.muted", "The report has no memory instructions of this kernel.");
  const listed = ranked.slice(0, MOST_LISTED);
  const picture = h("");
  const links = new Map(listed.map(access => [access, accessLink(access)]));

  /** @param {Access} access */
  function accessLink(access) {
    // The list keeps its place and its focus.
    /** @param {MouseEvent} event */
    function onclick(event) {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      show(access, {});
      remember({ access: access.index, pattern: null });
    }
    return link(accessTarget(kernel, access), prose(capital(access.name)), { onclick });
  }
  /** @type {(chosen: Access, options: Place) => void} */
  function show(chosen, options) {
    for (const [access, anchor] of links) anchor.ariaCurrent = access === chosen ? "true" : null;
    fill(picture, pictureOf(kernel, chosen, options));
  }
  show(first, place);

  const list = table(listed, [
    ["Access", access => links.get(access)],
    ["Line", access => lineLink(access, kernel)],
    ["Offset", access => h("code.muted", hex(access.offset))],
    ["Space", access => access.space],
    ["Bytes a lane", access => access.bytes, NUMBERS],
    ["Requests", access => number(access.requests), NUMBERS],
    ["Total", access => counted(access.cost.actual, access.unit), NUMBERS],
    ["Average a request", averageCost, NUMBERS],
    ["Ratio", access => excess(access.cost), NUMBERS],
  ]);
  append(list, { class: "scroll short", "data-scroll": "accesses" });
  const isCut = ranked.length > listed.length;
  const order = isCut ? `the ${listed.length} of ${number(ranked.length)} that waste most` : "the most wasteful first";
  return [card("Memory instructions", [h("span.muted", order), tag(run.count_basis)], list), picture];
}
