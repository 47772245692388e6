//! Compares what two runs print. Most programs print timings, which differ in every run.

use regex_lite::Regex;

const NUMBER: &str = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?";
const TIMING: &str = r"(?i)time|timing|elapsed|duration|took|latency|bandwidth|throughput|speed|perf|flop|cycles|second|sec\b|/s\b|(?:^|[^a-z])(?:[mnuµ]s|fps)\b|\d ?s\b";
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

impl Printed {
    /// `agree` says whether two numbers that are written differently count as the same.
    pub(crate) fn compare(before: &[u8], after: &[u8], agree: impl Fn(f64, f64) -> bool) -> Printed {
        let [number, timing] = [NUMBER, TIMING].map(|pattern| Regex::new(pattern).expect("the pattern is valid"));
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
            let has_same_words = words(old) == words(new);
            let has_same_numbers = || numbers(old).into_iter().zip(numbers(new)).all(|(a, b)| a == b || agree(a, b));
            if !has_same_words || !is_timed && !has_same_numbers() {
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
        Printed::compare(before.as_bytes(), after.as_bytes(), |_, _| false)
    }

    #[test]
    fn timings_may_differ() {
        for (before, after) in [
            ("Average kernel execution time: 1.5 (us)", "Average kernel execution time: 12.25 (us)"),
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
}
