// What `../src/page.rs` gives the page. Times are in nanoseconds, and shares run from 0 to 1.

interface Data {
  version: string;
  run: Run;
  files: SourceFile[];
  findings: Finding[];
  gaps: Gap[];
  manual: Record<string, MarkdownNode[]>;
  kernels: Kernel[];
  drawings: Drawing[];
  other_gpus: OtherGpu[];
  rooflines: Roofline[];
  schedules: Schedule[];
  launches: { names: string[]; distinct: Launch[] };
  metrics: Record<string, { basis: string; meaning: string }>;
  heat_columns: { metric: string; title: string }[];
  host_calls: HostCall[];
  library_calls: LibraryCalls[];
  operators: Operator[];
  tuning: Tuning | null;
  why: { values: TracedValue[]; notes?: string[] } | null;
  comparison?: Comparison;
}

type Severity = "error" | "warning" | "note";
type Metrics = Record<string, number>;
type Dimensions = [number, number, number];
type MarkdownNode = string | { tag: string; language?: string; children: MarkdownNode[] };

/** `model.js` numbers these. */
interface Indexed {
  index: number;
}

interface Run {
  title: string;
  gpu: string;
  is_real: boolean;
  verdict: string;
  is_checked: boolean;
  notices: string[];
  time_basis: string;
  count_basis: string;
  totals: Totals;
}

interface SourceFile extends Indexed {
  path: string;
  content: string;
}

/** Code of a library has no line. */
interface MaybeLine {
  file: string | null;
  line: number | null;
}

interface SourceLocation {
  file: string;
  line: number;
  /** In bytes. */
  columns?: [number, number];
  label?: string;
}

interface Finding extends Indexed {
  kind: string;
  severity: Severity;
  kernel: number | null;
  message: string;
  locations: SourceLocation[];
  notes: string[];
  help: string | null;
  count: number;
  gain: { share: number; saved: number | null; base: string; base_time: number | null } | null;
  safety: string | null;
  repair: Repair | null;
  picture: { access: number; is_average: boolean } | null;
  race: Race | null;
}

/** A finding of another run, which has no view of its own. */
interface OtherFinding {
  severity: Severity;
  message: string;
  place: string | null;
}

interface Gap {
  message: string;
  kernel: number | null;
  locations: SourceLocation[];
}

interface Repair {
  hunks: Hunk[];
  patch: string | null;
  folder: string;
}

interface Hunk {
  file: string;
  rows: { change: "kept" | "removed" | "added"; line: number; text: string }[];
}

interface Race {
  title: string;
  sides: { name: string; at: SourceLocation }[];
  missing: string;
  barrier?: string | null;
  is_between_rounds?: boolean;
}

interface Cost {
  actual: number;
  ideal: number;
  ratio: number | null;
}

interface Traffic extends Cost {
  space: string;
  unit: string;
  bytes: number;
}

interface Totals {
  launches: number;
  time: number;
  mean_time: number | null;
  /** Of the time of all kernels, or of their instructions if no time is known. */
  share: number | null;
  instructions: number;
  active_lanes: number | null;
  divergent_branches: number;
  diverged_share: number | null;
  /** Shared, global, local and constant. */
  spaces: Traffic[];
  l2_bytes: number;
  dram_read: number;
  dram_written: number;
  bound?: string | null;
}

interface Kernel extends Indexed {
  name: string;
  full_name: string;
  totals: Totals;
  shapes: Shape[];
  notices: string[];
  metrics: Metrics;
  timing: Timing | null;
  stalls: Stall[];
  occupancy: Occupancy | null;
  measured: Measured | null;
  lines: Line[];
  instructions: Instruction[];
  accesses: Access[];
}

interface Shape {
  grid: Dimensions | null;
  block: Dimensions | null;
  launches: number;
  registers: number | null;
  shared_bytes: number | null;
  time: number;
  mean_time: number;
  share: number | null;
  bound: string | null;
  dram_rate: number | null;
  flop_rate: number | null;
  achieved_occupancy: number | null;
  theoretical_occupancy: number | null;
}

interface Timing {
  sentence: string;
  units: { name: string; share: number; is_bound: boolean }[];
  launch_overhead: number;
  l1_hit_rate: number | null;
  l2_hit_rate: number | null;
}

/** Every share of stalls, here and in lines and instructions, is of all the kernel's stalls. */
interface Stall {
  reason: string;
  group: string;
  brief: string;
  explanation: string;
  share: number;
  is_top: boolean;
  causes: (MaybeLine & { share: number })[];
}

interface Occupancy {
  /** What all of this is about, if the kernel has several. */
  shape: { grid: Dimensions | null; block: Dimensions } | null;
  theoretical: number;
  limiter: string | null;
  achieved: number | null;
  blocks_per_sm: number | null;
  waves: number | null;
  /** Against threads, registers and shared bytes. */
  curves: Curve[] | null;
}

interface Curve {
  now: number;
  share_now: number;
  steps: { need: number; warps: number; share: number }[];
}

interface Spread {
  mean: number;
  least: number;
  most: number;
}

interface Measured {
  gpu: string;
  as_run: Spread;
  cold: Spread | null;
  comparisons: {
    label: string;
    form: "time" | "share" | "count";
    simulated: number;
    measured: number;
    disagrees: boolean;
  }[];
}

/** A line or an instruction. */
interface Code extends MaybeLine {
  metrics: Metrics;
  stall_share: number;
}

interface Line extends Code {
  stall_reasons: [string, number][];
}

interface Instruction extends Code, Indexed {
  offset: number | null;
  sass: string;
}

interface Access extends MaybeLine, Indexed {
  name: string;
  offset: number | null;
  space: string;
  unit: string;
  bytes: number;
  requests: number;
  cost: Cost;
  average: number | null;
  wasted: number;
  patterns: Pattern[];
}

interface Pattern {
  warp: number;
  cost: number;
  ideal: number;
  is_average: boolean;
  drawing: number;
  better: { title: string; cost: number; drawing: number } | null;
}

interface Drawing {
  cost: number;
  summary: string;
  columns: number;
  column_name: string;
  row_name: string;
  sector_columns: number | null;
  rows: DrawnRow[];
}

interface DrawnRow {
  cells: { column: number; span: number; lanes: number[] }[];
  is_extra: boolean;
  sectors: number[];
}

interface OtherGpu {
  gpu: string;
  totals: Totals;
  kernels: { name: string; totals: Totals }[];
  findings: OtherFinding[];
}

interface Roofline {
  name: string;
  unit: string;
  peak: number;
  bandwidth: number;
  ridge: number;
  points: RooflinePoint[];
}

interface RooflinePoint {
  kernel: number;
  /** Null without DRAM traffic. */
  intensity: number | null;
  rate: number;
  roof: number;
  roof_name: string;
  share: number;
  is_main: boolean;
}

interface Schedule {
  name: "measured" | "modelled" | "one after another" | "order only";
  omitted: number;
  end: number;
  /** The longest first. */
  groups: OperationGroup[];
  streams: string[];
  /** In the order of their starts. */
  operations: Operation[];
}

interface OperationGroup extends Indexed {
  title: string;
  kernel: number | null;
  is_launch: boolean;
  count: number;
  time: number;
  share: number | null;
  mean: number;
  longest: number;
  bytes: number;
}

interface Operation extends Indexed {
  start: number;
  duration: number;
  group: number;
  stream: number;
  launch?: number;
  bytes?: number;
  call?: SourceLocation;
}

interface Launch {
  grid: Dimensions;
  block: Dimensions;
  is_incomplete: boolean;
  ranges: string[];
  /** Each is the index of a name, and a value. */
  metrics: [number, number][];
}

interface HostCall {
  api: string;
  call: SourceLocation | null;
  calls: number;
  bytes: number;
  overhead: number;
  waited: number;
}

interface LibraryCalls {
  function: string;
  shape: string;
  calls: number;
  skipped?: number;
  nanoseconds: number;
  call?: SourceLocation;
}

interface Operator {
  framework: string;
  name: string;
  launches: number;
  instructions: number;
  nanoseconds: number;
}

interface Tuning {
  best: string | null;
  measured_on: string | null;
  variants: Variant[];
  notes: string[];
}

interface Variant {
  settings: { name: string; value: string }[];
  modelled: number | null;
  measured: { median: number; least: number; most: number } | null;
  relative_time: number | null;
  kernels: { name: string; bound: string; registers: number; shared_bytes: number; occupancy: number }[];
  is_sound: boolean;
  outcome: string;
  detail: string | null;
}

interface TracedValue {
  depth: number;
  subject: string;
  history: string[];
  locations?: SourceLocation[];
}

interface Comparison {
  /** Null if no limit was set. */
  passed: boolean | null;
  failures: string[];
  cautions: string[];
  measures: { name: string; basis: string }[];
  /** One for each measure. */
  totals: Change[];
  kernels: KernelChange[];
  new_findings: number[];
  gone_findings: OtherFinding[];
  old_rooflines: Roofline[];
}

interface Change {
  is_time: boolean;
  old: number | null;
  new: number | null;
  change: string | null;
  is_over_limit: boolean;
}

interface KernelChange {
  name: string;
  old_index: number | null;
  new_index: number | null;
  launches: (number | null)[];
  has_changed: boolean;
  figures: Change[];
  lines: { old: ChangedLine | null; new: ChangedLine | null; figures: Change[] }[];
}

interface ChangedLine extends MaybeLine {
  text: string;
}
