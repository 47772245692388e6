//! Sorts an experiment's changes by the instructions that they are for.

use warpsight_report::Space;
use warpsight_report::experiment::{Change, Target};
use warpsight_sass::isa::{ConvertOp, Op, Reg};
use warpsight_sass::{Code, SourceLine};

/// What an experiment needs to know of an instruction beyond its step.
#[derive(Clone, Default)]
pub struct SiteFacts {
    pub line: Option<SourceLine>,
    pub offset: Option<u64>,
    /// Of an access, per lane.
    pub bytes: u32,
    pub is_arithmetic: bool,
    pub converts_double: bool,
    /// It computes on what was loaded, and not on indices.
    pub uses_loaded_data: bool,
}

pub fn facts(code: &Code) -> Vec<SiteFacts> {
    let mut loaded: Vec<Reg> = Vec::new();
    let of_site = |(index, site): (usize, &warpsight_sass::Site)| {
        let (op, uses) = (&site.instruction.op, &site.instruction.uses);
        let access = op.access(None);
        let is_arithmetic = matches!(op, Op::Integer(_) | Op::Float(_) | Op::Half(_) | Op::Convert(_));
        let uses_loaded_data = is_arithmetic && uses.reads.iter().any(|register| loaded.contains(register));
        let loads = access.is_some_and(|op| !matches!(op.space, Some(warpsight_sass::isa::Space::Constant(_))));
        loaded.retain(|register| !uses.writes.contains(register));
        if loads || uses_loaded_data {
            loaded.extend(&uses.writes);
        }
        SiteFacts {
            line: site.line().cloned(),
            offset: code.offset(index),
            bytes: access.map_or(0, |op| op.bytes.into()),
            is_arithmetic,
            converts_double: matches!(op, Op::Convert(op @ ConvertOp::Resize { .. }) if op.has_double()),
            uses_loaded_data,
        }
    };
    code.sites.iter().enumerate().map(of_site).collect()
}

/// The fields are those of [`Change`].
#[derive(Clone, Default)]
pub struct SiteChange {
    pub kept_wavefronts: Option<f64>,
    pub coalesced_sectors: Option<f64>,
    pub widened_joins_any: Option<bool>,
    pub is_tiled: bool,
    pub is_prefetched: bool,
    pub is_batched: bool,
    pub is_private: bool,
    pub removed_accesses: Option<(Space, f64)>,
    pub removed_arithmetic: f64,
    pub is_single_precision: bool,
}

pub fn by_site(sites: &[SiteFacts], changes: &[Change]) -> Vec<SiteChange> {
    let mut by_site = vec![SiteChange::default(); sites.len()];
    let mut apply = |target: &Target, set: &dyn Fn(&mut SiteChange)| {
        let is_meant = |site: &SiteFacts| {
            target.offset.is_none_or(|offset| site.offset == Some(offset))
                && site.line.as_ref().is_some_and(|at| at.line == target.line && *at.file == *target.file)
        };
        sites.iter().zip(&mut by_site).filter(|(site, _)| is_meant(site)).for_each(|(_, change)| set(change));
    };
    for change in changes {
        match change {
            Change::FewerWavefronts { at, kept } => apply(at, &|site| site.kept_wavefronts = Some(*kept)),
            Change::Coalesced { at, sectors } => apply(at, &|site| site.coalesced_sectors = Some(*sectors)),
            Change::Widened { at, joins_any } => apply(at, &|site| site.widened_joins_any = Some(*joins_any)),
            Change::Tiled { at } => apply(at, &|site| site.is_tiled = true),
            Change::Prefetched { at } => apply(at, &|site| site.is_prefetched = true),
            Change::Batched { at } => apply(at, &|site| site.is_batched = true),
            Change::PrivateToWarp { at } => apply(at, &|site| site.is_private = true),
            Change::FewerAccesses { at, space, removed } => {
                apply(at, &|site| site.removed_accesses = Some((*space, *removed)))
            }
            Change::LessArithmetic { at, removed } => apply(at, &|site| site.removed_arithmetic += removed),
            Change::SinglePrecision { at } => apply(at, &|site| site.is_single_precision = true),
            Change::ElementsPerThread(_) | Change::Registers(_) | Change::SharedBytes(_) | Change::EvenlySpread => {}
        }
    }
    by_site
}
