//! An array as its author sees it: a name, a type and subscripts.

use crate::number::{Element, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// `a[1][2]`
    Cpp,
    /// `a(2,3)`
    Fortran,
    /// `a[1, 2]`
    Python,
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub lower: i64,
    pub extent: Option<i64>,
    /// In elements.
    pub stride: i64,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    /// The address of its first element.
    pub start: u64,
    pub element: Option<Element>,
    /// In the order in which subscripts are written. With none, elements are counted from 0, in square brackets.
    pub axes: Vec<Axis>,
    pub notation: Notation,
    /// It is one element, with no subscript.
    pub is_scalar: bool,
}

/// The axes of an array with no gaps, from each one's lower bound and extent, the fastest first.
/// Only the last may have no extent.
pub fn dense_axes(bounds: impl IntoIterator<Item = (Option<i64>, Option<i64>)>) -> Option<Vec<Axis>> {
    let mut axes = Vec::new();
    let mut stride = Some(1i64);
    for (lower, extent) in bounds {
        axes.push(Axis { lower: lower?, extent, stride: stride? });
        stride = stride?.checked_mul(extent.unwrap_or(0)).filter(|&stride| stride > 0);
    }
    Some(axes)
}

impl Array {
    pub fn flat(name: &str, start: u64, element: Option<Element>) -> Array {
        Array { name: name.into(), start, element, axes: Vec::new(), notation: Notation::Cpp, is_scalar: false }
    }

    /// In elements from the first, or why these subscripts name none.
    pub fn index_of(&self, subscripts: &[i64]) -> Result<i64, String> {
        if subscripts.len() != self.axes.len() {
            return Err(match self.axes.len() {
                0 => format!("the shape of `{0}` is not known, so count its elements from 0, as in {0}[5]", self.name),
                rank => format!("`{}` needs {}", self.name, warpsight_report::words::counted(rank as u64, "subscript")),
            });
        }
        let mut index = 0i64;
        for (axis, &subscript) in self.axes.iter().zip(subscripts) {
            let last = axis.extent.map_or(i64::MAX, |extent| axis.lower.saturating_add(extent - 1));
            if !(axis.lower..=last).contains(&subscript) {
                let end = axis.extent.map_or(String::new(), |_| format!(" to {last}"));
                return Err(format!(
                    "{subscript} is outside `{}`, which runs from {}{end} there",
                    self.name, axis.lower
                ));
            }
            index = index.saturating_add(subscript.saturating_sub(axis.lower).saturating_mul(axis.stride));
        }
        Ok(index)
    }

    fn subscripts_of(&self, mut index: i64) -> Option<Vec<i64>> {
        let mut slowest_first: Vec<_> = (0..self.axes.len()).collect();
        slowest_first.sort_by_key(|&place| std::cmp::Reverse(self.axes[place].stride));
        let mut subscripts = vec![0; self.axes.len()];
        for place in slowest_first {
            let axis = self.axes[place];
            let steps = if axis.stride > 0 && axis.extent != Some(1) { index / axis.stride } else { 0 };
            index -= steps * axis.stride;
            subscripts[place] = axis.lower.checked_add(steps)?;
        }
        Some(subscripts).filter(|subscripts| index == 0 && !subscripts.is_empty())
    }

    /// The number that holds an address: its name, its own address and its type. `seen_as` serves if the array's
    /// type is not known.
    pub fn number_at(&self, address: u64, seen_as: Scalar) -> (String, u64, Scalar) {
        let element = self.element.unwrap_or(seen_as.into());
        let offset = address.wrapping_sub(self.start) as i64;
        let index = offset.div_euclid(element.bytes() as i64);
        let member = offset.rem_euclid(element.bytes() as i64) / i64::from(element.scalar.bytes());
        let joined = |subscripts: Vec<i64>, by| subscripts.iter().map(i64::to_string).collect::<Vec<_>>().join(by);
        let subscripts = match (self.subscripts_of(index), self.notation) {
            (None, _) if self.is_scalar && index == 0 => String::new(),
            (None, _) => format!("[{index}]"),
            (Some(subscripts), Notation::Cpp) => format!("[{}]", joined(subscripts, "][")),
            (Some(subscripts), Notation::Fortran) => format!("({})", joined(subscripts, ",")),
            (Some(subscripts), Notation::Python) => format!("[{}]", joined(subscripts, ", ")),
        };
        let separator = if self.notation == Notation::Fortran { '%' } else { '.' };
        let member = element.members.get(member as usize).map_or(String::new(), |name| format!("{separator}{name}"));
        let own_address = address - offset.rem_euclid(element.scalar.bytes().into()) as u64;
        (format!("{}{subscripts}{member}", self.name), own_address, element.scalar)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn subscripts_and_indices_agree(shape in prop::collection::vec((-3..3i64, 1..5i64, 0..5i64), 1..4)) {
            let axes = dense_axes(shape.iter().map(|&(lower, extent, _)| (Some(lower), Some(extent)))).unwrap();
            let array = Array { axes, notation: Notation::Fortran, ..Array::flat("a", 0, None) };
            let subscripts: Vec<_> = shape.iter().map(|&(lower, extent, place)| lower + place % extent).collect();
            prop_assert_eq!(array.subscripts_of(array.index_of(&subscripts).unwrap()), Some(subscripts));
        }
    }
}
