// The frame around the views: the header, the search box and the navigation.

import { address, link } from "page/address.js";
import { append, box, fill, h, svg } from "page/dom.js";
import { asLastLeft, changes, currentPlace } from "page/history.js";
import { findings, findingsOf, rankedKernels, run } from "page/model.js";
import { themeButton } from "page/theme.js";
import { sign } from "page/widgets.js";
import { shortened } from "page/words.js";

const main = h("main.stack", { tabindex: -1 });
const navigation = h("nav", { "aria-label": "Report" });
const searchBox = h("input", { type: "search", placeholder: "Search ( / )", "aria-label": "Search the report" });

/** @type {{anchor: HTMLAnchorElement, target: () => Target, isCurrent: (view: string) => boolean}[]} */
let entries = [];
/** What stays the same from one kernel to the next, so that they can be compared. */
let kept = /** @type {Place} */ ({});
let shownView = "";

function header() {
  const bars = [7, 16, 11, 5].map((height, index) => box("", 4.7 * index, 17 - height, 3.4, height, 1));
  const logo = svg("svg", { viewBox: "0 0 18 18", "aria-hidden": "true" }, bars);
  const gpu = run.gpu && ` on a ${run.is_real ? "real" : "simulated"} ${run.gpu}`;
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    location.hash = address({ search: searchBox.value });
  }
  return h(
    "header.top",
    h("a.brand", { href: "#" }, logo, "warpsight"),
    h("span.run", h("strong", run.title), h("span.muted", gpu)),
    h("form", { role: "search", onsubmit }, searchBox),
    themeButton(),
  );
}

/** @param {{key: string, label?: string}} view */
function viewEntry({ key, label }) {
  const count = key === "findings" && findings.length > 0 && h("span.small", findings.length);
  return {
    anchor: link({}, h("span.name", label), count),
    target: () => asLastLeft({ [key]: "" }),
    isCurrent: view => view === key || (view === "finding" && key === "findings"),
  };
}

/** @param {Kernel} kernel */
function kernelEntry(kernel) {
  const worst = findingsOf(kernel).find(finding => finding.severity !== "note");
  return {
    anchor: link({}, h("span.name", { title: kernel.full_name }, kernel.name), worst && sign(worst.severity)),
    target: () => ({ ...asLastLeft({ kernel: kernel.index, tab: kept.tab }), ...kept }),
    isCurrent: view => view === "kernel" && currentPlace().kernel === String(kernel.index),
  };
}

/** @param {{key: string, label?: string}[]} views */
function build(views) {
  const ofViews = views.filter(view => view.label).map(viewEntry);
  const ofKernels = rankedKernels.map(kernelEntry);
  entries = [...ofViews, ...ofKernels];
  const anchors = list => list.map(entry => entry.anchor);
  fill(navigation, anchors(ofViews), ofKernels.length > 0 && h("h2", "Kernels"), anchors(ofKernels));
  const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to the content");
  append(document.body, skip, header(), h(".side", navigation), main);
  changes.addEventListener("change", updateLinks);
  addEventListener("keydown", event => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  });
}

function updateLinks() {
  if (shownView === "kernel") {
    const { tab, metric, sass } = currentPlace();
    kept = tab === "source" ? { tab, metric, sass } : { tab };
  }
  for (const { anchor, target } of entries) anchor.setAttribute("href", address(target()));
}

/** @type {(views: {key: string, label?: string}[], view: string, content: Part) => void} */
export function showInFrame(views, view, content) {
  const isFirst = !main.isConnected;
  if (isFirst) build(views);
  shownView = view;
  fill(main, content);
  updateLinks();
  for (const { anchor, isCurrent } of entries) anchor.ariaCurrent = isCurrent(view) ? "page" : null;
  if (view === "search") searchBox.value = currentPlace().search ?? "";
  document.title = `${shortened(main.querySelector("h1")?.textContent ?? "", 60)} · ${run.title} · warpsight`;
  if (!isFirst) main.focus({ preventScroll: true });
}
