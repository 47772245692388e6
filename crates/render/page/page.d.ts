// The types that the page's modules share among themselves.

type Absent = false | null | undefined;

/** What an element is built from. Names that start with `on` are listeners. */
type Part = Node | string | number | boolean | Absent | { [attribute: string]: unknown } | Part[];

/** `ElementOf<"input.wide">` is `HTMLInputElement`. */
type ElementOf<Selector> = Selector extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : HTMLElement;

/** Its title, what it shows of a row, and whether that is a number. */
type Column<Row> = [Part, (row: Row) => Part, boolean?];

/** An address as it was read, and one to be written. */
type Place = Partial<Record<string, string>>;
type Target = Record<string, string | number | null | undefined>;

/** A start and an end. */
type Span = [number, number];
type Token = [start: number, end: number, kind: string];

interface Axis {
  from: number;
  to: number;
  ticks: number[];
  format: (value: number) => string;
  title: string;
  isLogarithmic?: boolean;
}

interface Plot {
  x: (value: number) => number;
  y: (value: number) => number;
  left: number;
  right: number;
  top: number;
  bottom: number;
}

interface HeatColumn {
  /** A metric's name, or "stalls". */
  key: string;
  title: string;
  meaning: string;
  value: (code: Code) => number;
  format: (value: number) => string;
}

/** A row of the timeline. A heading has no operations. */
interface Track {
  label: string;
  operations?: Operation[];
}
