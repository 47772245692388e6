// What the timeline shows: operations, sorted into rows.

const TRANSFERS = {
  "host-to-device": "Copy to device",
  "device-to-host": "Copy to host",
  "device-to-device": "Copy on device",
  "host-to-host": "Copy on host",
  fill: "Fill",
  "library-call": "Library call",
};
const KERNEL_COLOURS = 6;
const MOST_ROWS = 24;

function schedule(name, timed, operations, kernelOf, omitted) {
  const named = operations.map(operation => {
    const kernel = operation.kind === "launch" ? kernelOf(operation) : null;
    const title = kernel?.name ?? TRANSFERS[operation.kind] ?? "Launch";
    return { ...operation, kernel, title, end: operation.start + operation.duration };
  });
  named.sort((a, b) => a.start - b.start).forEach((operation, index) => (operation.index = index));
  return {
    name,
    timed,
    omitted,
    operations: named,
    end: Math.max(
      1,
      most(named, operation => operation.end),
    ),
  };
}

/** The modelled one, and a real GPU's if the run was measured. */
function schedules() {
  const { timeline, measured } = report;
  const launched = operation => kernelNamed.get(data.launches.distinct[data.launches.order[operation.launch]]?.kernel);
  const timed = span => kernelNamed.get(measured.times[span.kernel]?.kernel) ?? measured.times[span.kernel];
  const spans = measured?.activity?.timeline ?? [];
  const unlisted = sum(measured?.activity?.totals ?? [], work => work.count) - spans.length;
  return [
    spans.length && schedule("measured", true, spans, timed, Math.max(0, unlisted)),
    timeline.operations.length &&
      !(spans.length && measured.alone) &&
      schedule(
        timeline.timed ? basis(DURATION) : "order only",
        timeline.timed,
        timeline.operations,
        launched,
        timeline.omitted,
      ),
  ].filter(Boolean);
}

const totalTime = operations => sum(operations, operation => operation.duration);

/** The operations of each kernel and each kind of transfer, the longest first. It gives them their colours. */
function byTitle({ operations }) {
  const groups = largestFirst(Map.groupBy(operations, it => it.kernel ?? it.title).values(), totalTime);
  let next = 0;
  for (const group of groups) {
    const colour = `series-${group[0].kind === "launch" ? next++ % KERNEL_COLOURS : KERNEL_COLOURS}`;
    group.forEach(operation => (operation.colour = colour));
  }
  return groups;
}

function streamName({ stream, process }) {
  return (process ? `Process ${process + 1}: ` : "") + (stream ? `Stream ${stream}` : "Default stream");
}

/** A row is a heading, or a label and its operations in order. */
function timelineRows({ operations }, groups) {
  const section = (heading, lists, label) => {
    const rest = lists
      .slice(MOST_ROWS)
      .flat()
      .sort((a, b) => a.start - b.start);
    const rows = lists.slice(0, MOST_ROWS).map(it => ({ label: label(it[0]), operations: it }));
    return lists.length
      ? [{ heading }, ...rows, ...(rest.length ? [{ label: "All others", operations: rest }] : [])]
      : [];
  };
  const streams = [...Map.groupBy(operations, streamName).values()];
  streams.sort(([a], [b]) => (a.process ?? 0) - (b.process ?? 0) || a.stream - b.stream);
  const ranges = it => data.launches.distinct[data.launches.order[it.launch]]?.ranges?.join(" › ");
  return [
    ...section("Streams", streams, streamName),
    ...section(
      "Kernels",
      groups.filter(it => it[0].kind === "launch"),
      it => it.title,
    ),
    ...section(
      "Memory",
      groups.filter(it => it[0].kind !== "launch"),
      it => it.title,
    ),
    ...section("NVTX ranges", [...Map.groupBy(operations.filter(ranges), ranges).values()], ranges),
  ];
}
