// The traffic between a kernel and each level of memory.

import { box, chart, svg, text } from "page/dom.js";
import { run } from "page/model.js";
import { NUMBERS, card, excess, table, tag } from "page/widgets.js";
import { capital, compact, counted, number, percent, size } from "page/words.js";

const UNIT_WIDTH = 62;
const THICKEST = 18;

/** @type {(x: number, y: number, height: number, name: string, hitRate?: number | null) => SVGElement} */
function unit(x, y, height, name, hitRate) {
  const centre = x + UNIT_WIDTH / 2;
  const middle = y + height / 2;
  return svg(
    "g.unit",
    box("", x, y, UNIT_WIDTH, height, 8),
    text(".strong", centre, middle + (hitRate == null ? 4 : -2), name, "middle"),
    hitRate != null && text("", centre, middle + 14, `${percent(hitRate)} hits`, "middle"),
  );
}

/** @param {Kernel} kernel */
function diagram({ totals, timing }) {
  const [shared, global, local] = totals.spaces;
  const { l2_bytes: toL2, dram_read: read, dram_written: written } = totals;
  const widest = Math.max(global.bytes, local.bytes, shared.bytes, toL2, read, written);
  /** @type {(between: Span, y: number, bytes: number, name: string, amount?: string) => Part} */
  function flow([from, to], y, bytes, name, amount = size(bytes)) {
    const thickness = bytes ? 1.5 + (THICKEST * bytes) / widest : 1;
    return [
      svg(bytes ? "path.flow" : "path.flow.idle", { d: `M${from} ${y}H${to}`, "stroke-width": thickness }),
      text(bytes ? ".strong" : "", (from + to) / 2, y - thickness / 2 - 5, bytes ? amount : "none", "middle"),
      text("", (from + to) / 2, y + thickness / 2 + 13, name, "middle"),
    ];
  }
  const upToL1 = `Global ${size(global.bytes)}, local ${size(local.bytes)}, ${counted(shared.actual, "shared wavefront")}`;
  const beyond = toL2 > 0 ? `, to L2 ${size(toL2)}, DRAM reads ${size(read)}, DRAM writes ${size(written)}` : "";
  return chart(
    520,
    214,
    upToL1 + beyond,
    flow([62, 170], 36, global.bytes, "global"),
    flow([62, 170], 104, local.bytes, "local"),
    flow([62, 170], 180, shared.bytes, "wavefronts", compact(shared.actual)),
    unit(0, 4, 206, "Kernel"),
    unit(170, 4, 134, "L1", timing?.l1_hit_rate),
    unit(170, 150, 60, "Shared"),
    toL2 > 0 && [
      flow([232, 314], 71, toL2, "L1 to L2"),
      flow([376, 458], 36, read, "read"),
      flow([376, 458], 104, written, "written"),
      unit(314, 4, 134, "L2", timing?.l2_hit_rate),
      unit(458, 4, 134, "DRAM"),
    ],
  );
}

/** @param {Kernel} kernel */
export function memoryCard(kernel) {
  const used = kernel.totals.spaces.filter(traffic => traffic.actual > 0);
  const hasCaches = kernel.totals.l2_bytes > 0;
  if (!used.length && !hasCaches) return null;
  const spaces = table(used, [
    ["Space", traffic => capital(traffic.space)],
    ["Takes", traffic => counted(traffic.actual, traffic.unit), NUMBERS],
    ["Would do", traffic => number(traffic.ideal), NUMBERS],
    ["Ratio", excess, NUMBERS],
  ]);
  const isMixed = hasCaches && run.count_basis !== run.time_basis;
  const basis = isMixed ? `${run.count_basis} up to L1, then ${run.time_basis}` : run.count_basis;
  return card("Memory traffic", tag(basis), diagram(kernel), used.length > 0 && spaces);
}
