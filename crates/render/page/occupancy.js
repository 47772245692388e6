// Occupancy, and how it would change with the block size, the registers and the shared memory.

const LIMITERS = {
  warps: "warp slots",
  registers: "registers",
  "shared-memory": "shared memory",
  "block-slots": "block slots",
  barriers: "named barriers",
};
const warpsAt = curve => curve.steps.find(([need]) => need >= curve.now)?.[1] ?? 0;

function occupancyChart(curve, slots, title, unit, tickStep, describe) {
  const to = curve.steps.at(-1)?.[0] ?? 1;
  const marks = tickStep
    ? range(5).map(index => Math.min(to, index * tickStep))
    : ticks(0, to / unit, 5).map(it => it * unit);
  const across = { from: 0, to, ticks: marks, format: need => number(need / unit), title };
  const up = {
    from: 0,
    to: slots,
    ticks: range(5).map(index => (index * slots) / 4),
    format: warps => percent(warps / slots),
    title: "",
  };
  const steps = curve.steps.map(([need, warps]) => `${percent(warps / slots)} up to ${rounded(need / unit)}`);
  const label = `${title}: ${steps.join(", ")}`;
  return plot({ width: 350, height: 200, label, across, up }, (x, y, frame) => {
    const d =
      `M${frame.left} ${y(curve.steps[0]?.[1] ?? 0)}` +
      curve.steps.map(([need, warps]) => `V${y(warps)}H${x(need)}`).join("");
    return [
      svg("path.area", { d: `${d}V${frame.bottom}H${frame.left}z` }),
      svg("path.curve", { d }),
      svg("path.guide", { d: `M${x(curve.now)} ${frame.top - 6}V${frame.bottom}` }),
      point(x(curve.now), y(warpsAt(curve))),
      caption(x(curve.now), frame.top - 11, `now: ${describe(curve.now)}`, frame),
    ];
  });
}

function occupancyCard(kernel) {
  const [curves, occupancy] = [kernel.occupancy_curves, kernel.timing?.occupancy];
  if (!curves?.most_warps && !occupancy) return null;
  const possible = occupancy?.theoretical ?? warpsAt(curves.threads) / curves.most_warps;
  const limit = occupancy && possible < 1 ? `, limited by ${LIMITERS[occupancy.limiter]}` : "";
  const sentences = [
    `It can fill ${percent(possible)} of an SM's warp slots${limit}.`,
    occupancy && [
      ` It fills ${percent(occupancy.achieved)} (${basis(DURATION)}),`,
      ` with up to ${counted(occupancy.blocks_per_sm, "block")} an SM.`,
    ],
    occupancy?.waves < 1 && ` The grid is ${percent(occupancy.waves)} of what the GPU holds at once.`,
  ];
  return card(
    "Occupancy",
    null,
    h("p", sentences),
    curves?.most_warps > 0 &&
      h(
        ".triple",
        occupancyChart(
          curves.threads,
          curves.most_warps,
          "Threads per block",
          1,
          curves.threads.steps.at(-1)?.[0] / 4,
          it => counted(it, "thread"),
        ),
        occupancyChart(curves.registers, curves.most_warps, "Registers per thread", 1, 64, it =>
          counted(it, "register"),
        ),
        occupancyChart(curves.shared_bytes, curves.most_warps, "Shared memory per block (KiB)", 1024, null, it =>
          counted(it, "byte"),
        ),
      ),
  );
}
