//! The element that `warpsight why` is asked about.

use super::Error;
use crate::names::{Names, shown_name};
use crate::number::{Element, Scalar};
use warpsight_engine::Launch;
use warpsight_report::words::{list, number};
use warpsight_sass::isa::Format;
use warpsight_sass::names;

/// `KERNEL:PARAMETER[INDEX]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub kernel: String,
    /// Its name, or its position from 0.
    parameter: String,
    subscripts: Vec<i64>,
    /// They are in square brackets, so a single one counts elements from 0.
    is_bracketed: bool,
    member: Option<String>,
}

/// Where the target is in one launch.
pub struct Resolved {
    pub text: String,
    pub address: u64,
    pub scalar: Scalar,
    /// Nothing says what type the parameter points to.
    pub is_type_assumed: bool,
}

impl std::str::FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        Target::parse(text.trim()).ok_or_else(|| {
            format!("`{text}` is not KERNEL:PARAMETER[INDEX], such as 'flip:out[298]', 'k:a[2, 3]' or 'k:a(3,4)'")
        })
    }
}

impl Target {
    fn parse(text: &str) -> Option<Target> {
        let (kernel, element) = text.rsplit_once(':')?;
        let (parameter, rest) = element.split_at(element.find(['[', '('])?);
        let is_bracketed = rest.starts_with('[');
        let (inside, after) = rest[1..].rsplit_once(if is_bracketed { ']' } else { ')' })?;
        let subscripts =
            inside.replace("][", ",").split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>()?;
        let member = if after.is_empty() { None } else { Some(after.strip_prefix(['.', '%'])?.to_lowercase()) };
        let [kernel, parameter] = [kernel, parameter].map(|name| name.trim().to_owned());
        let is_whole = !kernel.is_empty() && !parameter.is_empty();
        is_whole.then_some(Target { kernel, parameter, subscripts, is_bracketed, member })
    }

    /// By its mangled name, its whole name, or that without its namespaces and template arguments.
    pub fn is_kernel(&self, mangled: &str) -> bool {
        let readable = names::readable(mangled);
        let plain = readable.split('<').next().unwrap_or_default();
        let forms = [mangled, &readable, plain, plain.rsplit("::").next().unwrap_or_default()];
        // Fortran's names have no case.
        forms.iter().any(|form| *form == self.kernel || !self.is_bracketed && form.eq_ignore_ascii_case(&self.kernel))
    }

    pub fn resolve(&self, launch: &Launch, names: &Names, given: Option<Element>) -> Result<Resolved, Error> {
        let Some(mut array) = names.find(&self.parameter) else {
            let arrays = names.parameters.iter().filter(|parameter| parameter.array.is_some());
            let known = list(arrays.map(|parameter| format!("`{}`", parameter.name)));
            let known = if known.is_empty() { "it has none".into() } else { format!("it has {known}") };
            return Err(Error::Element(format!("`{}` has no array `{}`: {known}", self.kernel, self.parameter)));
        };
        let is_type_assumed = given.or(array.element).is_none();
        let element = given.or(array.element).unwrap_or(Scalar::Float(Format::F32).into());
        array.element = Some(element);
        let index = match self.subscripts[..] {
            [index] if self.is_bracketed && (array.axes.len() != 1 || array.axes[0].lower != 0) => index,
            _ => array.index_of(&self.subscripts).map_err(Error::Element)?,
        };
        let member = match (&self.member, element.members) {
            (None, []) => 0,
            (Some(_), []) => return Err(Error::Element(format!("the elements of `{}` have no members", array.name))),
            (member, members) => members
                .iter()
                .position(|known| Some(*known) == member.as_deref())
                .ok_or_else(|| Error::Element(format!("name a member of the element: it has {}", list(members))))?,
        };
        let offset = index
            .saturating_mul(element.bytes() as i64)
            .saturating_add(member as i64 * i64::from(element.scalar.bytes()));
        let address = array.start.wrapping_add_signed(offset);
        let Some(buffer) = launch.memory.holding(array.start, 1) else {
            return Err(Error::Element(format!("`{}` does not point to device memory in that launch", array.name)));
        };
        if launch.memory.holding(address, element.scalar.bytes().into()).is_none_or(|own| own.start != buffer.start) {
            let count = number((buffer.range().end - array.start) / element.bytes());
            return Err(Error::Element(format!(
                "that is outside the buffer, which has {count} elements from `{}` on",
                array.name
            )));
        }
        array.name = shown_name(&array.name);
        Ok(Resolved {
            text: array.number_at(address, element.scalar).0,
            address,
            scalar: element.scalar,
            is_type_assumed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn each_languages_subscripts_are_read() {
        for (text, kernel, subscripts) in [
            ("flip:out[298]", "flip", &[298][..]),
            ("ns::k<float>:a[1][2].x", "ns::k<float>", &[1, 2]),
            ("k:0[1, 2]", "k", &[1, 2]),
            ("k:a(-1,2)%re", "k", &[-1, 2]),
        ] {
            let target: Target = text.parse().unwrap();
            assert_eq!((&*target.kernel, &*target.subscripts), (kernel, subscripts));
        }
        for text in ["out[3]", "k:out", "k:a[i]", "k:a[]", ":a[1]", "k:a[1)", "k:a[1]x"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_read_or_refused(text in "[ké:\\[\\](),.%1 -]{0,12}") {
            prop_assert!(text.parse::<Target>().map_or(true, |target| !target.subscripts.is_empty()));
        }
    }
}
