// The timeline of launches, copies and fills, by stream.

import { nameIn } from "page/address.js";
import { fill, h } from "page/dom.js";
import { kernelLink, lineLink } from "page/links.js";
import { metricList } from "page/metrics.js";
import { data, kernelOf } from "page/model.js";
import { coloursOf, isTimed, launchOf } from "page/tracks.js";
import { NUMBERS, bar, card, facts, swatch, table, tabs, tag } from "page/widgets.js";
import { capital, counted, decimal, dimensions, duration, number, percent, size } from "page/words.js";
import { zoomableChart } from "page/zoom.js";

const NOTES = {
  modelled: "Operations start as early as their streams allow. Host time is left out, and copies have a typical speed.",
  measured: "As it ran on the GPU.",
  "one after another": "The times are measured. The profile does not say when each launch started.",
  "order only": "No time was modelled in this run, so each operation takes one step.",
};

/** @type {(group: OperationGroup, colours: string[]) => Part} */
function groupName(group, colours) {
  const kernel = kernelOf(group);
  return [swatch(colours[group.index]), kernel ? kernelLink(kernel) : h("span.cut", group.title)];
}

/** @type {(launch: Launch) => [string, number][]} */
const metricsOf = launch => launch.metrics.map(([name, value]) => [data.launches.names[name], value]);

/** @type {(launch: Launch) => ([Part, Part] | false)[]} */
function launchFacts(launch) {
  const values = new Map(metricsOf(launch));
  /** @type {(column: Data["heat_columns"][number]) => [Part, Part] | false} */
  const count = ({ metric, title }) => Boolean(values.get(metric)) && [title, number(values.get(metric) ?? 0)];
  return [
    ["Grid", dimensions(launch.grid)],
    ["Block", dimensions(launch.block)],
    ...data.heat_columns.map(count),
    launch.ranges.length > 0 && ["NVTX range", launch.ranges.join(" › ")],
  ];
}

/** @type {(schedule: Schedule, operation: Operation) => Part} */
function details(schedule, operation) {
  const launch = launchOf(operation);
  const basis = schedule.name === "modelled" ? "modelled" : "measured";
  const name = groupName(schedule.groups[operation.group], coloursOf(schedule));
  return [
    h(".row", h("h3", name), launch?.is_incomplete && tag("stopped early")),
    facts([
      ["Stream", schedule.streams[operation.stream]],
      isTimed(schedule) && ["Start", `${decimal(operation.start / 1000)} µs`],
      isTimed(schedule) && [`Duration (${basis})`, duration(operation.duration)],
      operation.bytes != null && ["Size", size(operation.bytes)],
      ...(launch ? launchFacts(launch) : []),
      operation.call && ["Called at", lineLink(operation.call)],
    ]),
    launch && metricList("This launch's metrics", () => metricsOf(launch)),
  ];
}

/** @param {Schedule} schedule */
function summaryCard(schedule) {
  const { groups } = schedule;
  const colours = coloursOf(schedule);
  const hasTimes = isTimed(schedule);
  const rows = table(groups, [
    ["Operation", group => groupName(group, colours)],
    ["Count", group => number(group.count), NUMBERS],
    hasTimes && ["Total", group => duration(group.time), NUMBERS],
    hasTimes && [
      "Share of all operations' time",
      ({ share }) => share != null && h("span.share", bar(share), percent(share)),
    ],
    hasTimes && ["Mean", group => duration(group.mean), NUMBERS],
    hasTimes && ["Longest", group => duration(group.longest), NUMBERS],
    groups.some(group => group.bytes) && ["Size", group => group.bytes > 0 && size(group.bytes), NUMBERS],
  ]);
  return card("Summary", null, rows);
}

/** @param {Place} place */
export function timelineView(place) {
  const { schedules } = data;
  const chosen = nameIn(
    place,
    "timeline",
    schedules.map(({ name }) => name),
  );
  const schedule = schedules.find(({ name }) => name === chosen) ?? schedules.at(0);
  if (!schedule) return [h("h1", "Timeline"), h("p.muted", "The run has no launches, copies or fills.")];
  const omitted = schedule.omitted > 0 && ` It leaves out the last ${counted(schedule.omitted, "operation")}.`;
  const choices = schedules.map(({ name }) => ({
    label: capital(name),
    target: { timeline: name },
    isCurrent: name === schedule.name,
  }));
  const chosenOne = h(".stack.tight.operation", { "aria-live": "polite" });
  return [
    h(".stack.tight", h(".row", h("h1", "Timeline"), tag(schedule.name)), h("p.muted", NOTES[schedule.name], omitted)),
    choices.length > 1 && tabs(choices),
    zoomableChart(schedule, place, operation => fill(chosenOne, details(schedule, operation))),
    h("section.card", chosenOne),
    summaryCard(schedule),
  ];
}
