//! The answer of `warpsight why`, as a tree.

use crate::printable;
use std::fmt::{self, Display, Formatter};
use warpsight_report::why::{TracedValue, ValueTree};

pub struct WhyTree<'a>(pub &'a ValueTree);

impl Display for WhyTree<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        // For each level below the root, whether more values follow on it.
        let mut rails: Vec<bool> = Vec::new();
        let drawn = |rails: &[bool]| String::from_iter(rails.iter().map(|&more| if more { "│  " } else { "   " }));
        for (index, value) in self.0.values.iter().enumerate() {
            let later = &self.0.values[index + 1..];
            rails.truncate(usize::from(value.depth).saturating_sub(1));
            let mut branch = drawn(&rails);
            if value.depth > 0 {
                let has_sibling = has_later_sibling(value, later);
                branch += if has_sibling { "├─ " } else { "└─ " };
                rails.push(has_sibling);
            }
            writeln!(f, "{branch}{}", printable(&value.subject))?;
            let has_inputs = later.first().is_some_and(|next| next.depth > value.depth);
            for line in &value.history {
                writeln!(f, "{}{}{}", drawn(&rails), drawn(&[has_inputs]), printable(line))?;
            }
        }
        self.0.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))
    }
}

fn has_later_sibling(value: &TracedValue, later: &[TracedValue]) -> bool {
    later.iter().find(|other| other.depth <= value.depth).is_some_and(|other| other.depth == value.depth)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rails_join_siblings_and_end_at_the_last() {
        let value = |(depth, subject): (u8, &str)| {
            let history = vec![format!("of {subject}")];
            TracedValue { depth, subject: subject.into(), history, ..TracedValue::default() }
        };
        let tree = ValueTree { values: [(0, "a"), (1, "b"), (2, "c"), (1, "d")].map(value).into(), notes: Vec::new() };
        let expected = "a\n│  of a\n├─ b\n│  │  of b\n│  └─ c\n│        of c\n└─ d\n      of d\n";
        assert_eq!(WhyTree(&tree).to_string(), expected);
    }
}
