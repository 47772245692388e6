//! The GPUs that are built in, and the names that choose them.

use crate::Gpu;

macro_rules! built_in {
    ($($id:literal)*) => { &[$(($id, include_str!(concat!("../gpus/", $id, ".toml")))),*] };
}

/// Oldest first. The first of a compute capability or a generation stands for it.
const BUILT_IN: &[(&str, &str)] = built_in! {
    "c870" "c1060" "c2050" "k40" "m40" "p100" "gtx1080" "v100"
    "t4" "a100" "rtx3090" "rtx4090" "l4" "h100" "h200" "b200" "rtx5090"
};
const CHECKED_ON_HARDWARE: [&str; 2] = ["h100", "h200"];
/// Compute capabilities with no GPU of their own here, each with one that has its memory rules.
const RELATIVES: [(u32, &str); 12] = [
    (11, "c870"),
    (12, "c1060"),
    (21, "c2050"),
    (30, "k40"),
    (32, "k40"),
    (37, "k40"),
    (50, "m40"),
    (53, "m40"),
    (62, "gtx1080"),
    (72, "v100"),
    (103, "b200"),
    (121, "rtx5090"),
];

pub(crate) fn description(id: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(id)).map(|&(_, text)| text)
}

impl Gpu {
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// By its name, its generation or `sm_XX`.
    pub fn named(name: &str) -> Option<Gpu> {
        let name = name.to_lowercase();
        if let Some(text) = description(&name) {
            return Some(Gpu::from_description(&name, text).expect("the built-in descriptions are tested"));
        }
        let mut all = Gpu::names().filter_map(Gpu::named);
        let Some(digits) = name.strip_prefix("sm_") else {
            return all.find(|gpu| gpu.generation().eq_ignore_ascii_case(&name));
        };
        let capability: u32 = digits.strip_suffix(['a', 'f']).unwrap_or(digits).parse().ok()?;
        let Some((_, relative)) = RELATIVES.iter().find(|(known, _)| *known == capability) else {
            return all.find(|gpu| gpu.capability() == capability);
        };
        let mut gpu = Gpu::named(relative)?;
        gpu.attributes.compute_capability_minor = capability % 10;
        Some(Gpu { name: format!("{} as {name}", gpu.name), id: name, ..gpu })
    }

    pub fn generation(&self) -> &'static str {
        match self.capability() {
            ..20 => "Tesla",
            20..30 => "Fermi",
            30..50 => "Kepler",
            50..60 => "Maxwell",
            60..70 => "Pascal",
            70..75 => "Volta",
            75..80 => "Turing",
            80..89 => "Ampere",
            89 => "Ada",
            90..100 => "Hopper",
            100.. => "Blackwell",
        }
    }

    pub fn is_checked_on_hardware(&self) -> bool {
        CHECKED_ON_HARDWARE.contains(&&*self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_found_by_name_generation_or_architecture() {
        let found = |name| Gpu::named(name).map(|gpu| (gpu.id.clone(), gpu.capability(), gpu.architecture()));
        assert_eq!(found("K40"), Some(("k40".into(), 35, 75)));
        assert_eq!(found("fermi"), Some(("c2050".into(), 20, 75)));
        assert_eq!(found("sm_30"), Some(("sm_30".into(), 30, 75)));
        assert_eq!(found("sm_90a"), Some(("h100".into(), 90, 90)));
        assert_eq!(found("sm_121"), Some(("sm_121".into(), 121, 121)));
        assert_eq!([found("sm_44"), found("sm_"), found("k41")], [None, None, None]);
    }
}
