//! Compares what two runs print. Most programs print timings, which differ in every run.

use regex_lite::Regex;

const NUMBER: &str = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?";
const TIMING: &str = r"(?i)time|timing|elapsed|duration|took|latency|bandwidth|throughput|speed|perf|flop|cycles|second|sec\b|/s\b|(?:^|[^a-z])(?:[mnuµ]s|fps)\b|\d ?s\b";
/// What follows a time or a rate.
const UNIT: &str = r"(?i)^\s*[(\[]?(?:[mnuµ]?s|(?:milli|micro|nano|[mnuµ])?sec(?:ond)?s?|cycles|fps|[a-z]*flops?|[kmgt]?(?:hz|bps|ops)|[a-z]+(?: [a-z]+)?(?: ?/ ?| per )[mnuµ]?s(?:ec(?:ond)?)?)\b";
/// On a line about time, the label and the unit of a figure that is derived from times.
const STATISTIC: &str = r"(?i)\b(?:min|max|avg|average|mean|median|std|stddev)\W*$|(?:±|\+/-|\+-)\s*$";
const RATIO: &str = r"^\s*(?:%|x\b)";
/// Of a line that is quoted.
const MOST_CHARACTERS: usize = 100;

/// How one run's stdout compares with another's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Printed {
    /// At most the figures on lines about time differ.
    Same {
        /// Those that differ so.
        timed_lines: usize,
        /// Those that are not about time, and not blank.
        other_lines: usize,
    },
    /// The first line that differs otherwise. It is empty on the side that has ended.
    Different {
        /// In the first run.
        before: String,
        /// In the second.
        after: String,
    },
}

/// Which figures of a line about time may differ.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Excused {
    All,
    /// Those next to a unit or a word about time, as a result may share their line.
    OnlyTimings,
}

struct Patterns {
    number: Regex,
    timing: Regex,
    unit: Regex,
    statistic: Regex,
    ratio: Regex,
}

impl Patterns {
    fn new() -> Patterns {
        let [number, timing, unit, statistic, ratio] =
            [NUMBER, TIMING, UNIT, STATISTIC, RATIO].map(|pattern| Regex::new(pattern).expect("the pattern is valid"));
        Patterns { number, timing, unit, statistic, ratio }
    }

    /// For each number on a line about time, whether it is a time or a rate.
    fn timings(&self, line: &str) -> Vec<bool> {
        let mut timings = Vec::new();
        let mut label_start = 0;
        for number in self.number.find_iter(line) {
            let before = &line[label_start.min(number.start())..number.start()];
            let label = before.rsplit([',', ';', '|']).next().unwrap_or(before);
            let after = &line[number.end()..];
            let unit = self.unit.find(after);
            let is_derived = self.statistic.is_match(label) || self.ratio.is_match(after);
            timings.push(unit.is_some() || is_derived || self.timing.is_match(label));

            // As in "time for 100 runs: 1.5".
            let is_within_label = unit.is_none() && !number.as_str().contains('.') && !label.contains([':', '=']);
            if !is_within_label {
                label_start = number.end() + unit.map_or(0, |unit| unit.end());
            }
        }
        timings
    }
}

impl Printed {
    /// `agree` says whether two numbers that are written differently count as the same.
    pub(crate) fn compare(before: &[u8], after: &[u8], excused: Excused, agree: impl Fn(f64, f64) -> bool) -> Printed {
        let patterns = Patterns::new();
        let Patterns { number, timing, .. } = &patterns;
        let words = |line: &str| String::from_iter(number.replace_all(line, "#").split_whitespace());
        let numbers = |line: &str| Vec::from_iter(number.find_iter(line).filter_map(|n| n.as_str().parse().ok()));
        let [before, after] = [before, after].map(String::from_utf8_lossy);
        let [before, after] = [&before, &after].map(|text| Vec::from_iter(text.lines()));

        let mut timed_lines = 0;
        let mut other_lines = 0;
        // A table's heading may be all that names its units.
        let mut is_under_timed_heading = false;
        for index in 0..before.len().max(after.len()) {
            let [old, new] = [&before, &after].map(|lines| lines.get(index).copied().unwrap_or_default());
            let has_letters = words(old).contains(char::is_alphabetic);
            let is_timed = if has_letters { timing.is_match(old) } else { is_under_timed_heading };
            is_under_timed_heading = is_timed;
            let is_all_excused = is_timed && (excused == Excused::All || !has_letters);
            let has_same_numbers = || {
                let timings = if is_timed { patterns.timings(old) } else { Vec::new() };
                let mut pairs = numbers(old).into_iter().zip(numbers(new)).enumerate();
                pairs.all(|(place, (a, b))| a == b || timings.get(place) == Some(&true) || agree(a, b))
            };
            if words(old) != words(new) || !is_all_excused && !has_same_numbers() {
                return Printed::Different { before: quoted(old), after: quoted(new) };
            }
            timed_lines += usize::from(is_timed && old != new);
            other_lines += usize::from(!is_timed && !old.trim().is_empty());
        }
        Printed::Same { timed_lines, other_lines }
    }
}

/// Short, and unable to steer a terminal.
pub fn quoted(line: &str) -> String {
    line.trim().chars().take(MOST_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(before: &str, after: &str) -> Printed {
        Printed::compare(before.as_bytes(), after.as_bytes(), Excused::OnlyTimings, |_, _| false)
    }

    #[test]
    fn timings_may_differ() {
        for (before, after) in [
            ("Average kernel execution time: 1.5 (us)", "Average kernel execution time: 12.25 (us)"),
            ("Time for 100 runs: 1.5", "Time for 100 runs: 2.5"),
            ("sum = 7 (1.5 ms, 20.1 Mcells/s, 35%)", "sum = 7 (2.5 ms, 12.0 Mcells/s, 21%)"),
            ("min 1.0 max 2.0 avg 1.5 ms", "min 1.1 max 2.1 avg 1.6 ms"),
            ("block 32 | time 0.1 ms | bandwidth 90 GB/s", "block 32 | time 0.2 ms | bandwidth 45 GB/s"),
            ("N=64  9.1ms", "N=64 10.3ms"),
            ("done in 1.2e-3 s", "done in 0.5 s"),
            ("size  GB/s\n-----\n 64  1.0", "size  GB/s\n-----\n 64  22.0"),
        ] {
            let printed = compared(&format!("PASS\n{before}\n"), &format!("PASS\n{after}\n"));
            assert_eq!(printed, Printed::Same { timed_lines: 1, other_lines: 1 }, "{before}");
        }
    }

    #[test]
    fn results_may_not() {
        for (before, after) in [("sum 5", "sum 6"), ("1 ms PASS", "1 ms FAIL"), ("3 items", "4 items"), ("done", "")] {
            let printed = compared(&format!("took 1 ms\n{before}"), &format!("took 2 ms\n{after}"));
            assert_eq!(printed, Printed::Different { before: before.into(), after: after.into() });
        }
    }

    #[test]
    fn a_result_may_share_its_line_with_a_time() {
        for line in ["sum = # (0.003 ms)", "1.5 ms, sum = #", "sum # time 1.5", "time=12 sum=#", "# found in 2 s"] {
            let [before, after] = ["5", "6"].map(|result| line.replace('#', result));
            assert!(matches!(compared(&before, &after), Printed::Different { .. }), "{line}");
            let lenient = Printed::compare(before.as_bytes(), after.as_bytes(), Excused::All, |_, _| false);
            assert_eq!(lenient, Printed::Same { timed_lines: 1, other_lines: 0 }, "{line}");
        }
    }
}
