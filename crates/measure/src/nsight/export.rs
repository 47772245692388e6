//! The pages of a CSV export, in any order. Each announces itself by its heading.

use super::cells::{self, Locale};
use super::listing::Listings;
use super::{NOT_A_PROFILE, Profile};
use crate::Device;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use warpsight_report::{Launch, Metric};

/// The details page names metrics by their labels.
const LABELS: [(&str, &str); 19] = [
    ("Duration", "gpu__time_duration.sum"),
    ("Elapsed Cycles", "gpc__cycles_elapsed.max"),
    ("SM Active Cycles", "sm__cycles_active.avg"),
    ("DRAM Throughput", "dram__throughput.avg.pct_of_peak_sustained_elapsed"),
    ("L2 Cache Throughput", "lts__throughput.avg.pct_of_peak_sustained_elapsed"),
    ("L1/TEX Cache Throughput", "l1tex__throughput.avg.pct_of_peak_sustained_active"),
    ("L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"),
    ("L2 Hit Rate", "lts__t_sector_hit_rate.pct"),
    ("Issued Warp Per Scheduler", "smsp__issue_active.avg.per_cycle_active"),
    ("Executed Instructions", "smsp__inst_executed.sum"),
    ("Registers Per Thread", "launch__registers_per_thread"),
    ("Static Shared Memory Per Block", "launch__shared_mem_per_block_static"),
    ("Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic"),
    ("Achieved Occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"),
    ("Block Limit SM", "launch__occupancy_limit_blocks"),
    ("Block Limit Registers", "launch__occupancy_limit_registers"),
    ("Block Limit Shared Mem", "launch__occupancy_limit_shared_mem"),
    ("Block Limit Warps", "launch__occupancy_limit_warps"),
    ("# SMs", SM_COUNT),
];
const SM_COUNT: &str = "device__attribute_multiprocessor_count";
/// These say nothing of a kernel.
const OF_THE_MACHINE: [&str; 6] = ["device__", "nvlink__", "numa__", "c2clink__", "profiler__", "derived"];

#[derive(Default)]
pub struct Export {
    device: Device,
    launches: BTreeMap<u64, Launch>,
    listings: Listings,
}

enum Page<'a> {
    Unknown,
    /// A row for each launch, or for each metric of a launch.
    Launches {
        heading: &'a [&'a str],
        units: Option<&'a [&'a str]>,
    },
    Source,
}

impl Export {
    pub fn add(&mut self, text: &str) -> Result<()> {
        let is_cut = |last: &str| last.starts_with('"') && cells::row(last).is_none() && !text.ends_with('\n');
        ensure!(!text.lines().next_back().is_some_and(is_cut), "it ends in the middle of a row");
        let rows: Vec<_> = text.lines().filter_map(cells::row).collect();
        let (locale, mut page) = (Locale::of(rows.iter().flatten().copied()), Page::Unknown);
        for row in &rows {
            if row[0] == "ID" && row.contains(&"Kernel Name") {
                page = Page::Launches { heading: row, units: None };
            } else if self.listings.add_heading(row) {
                page = Page::Source;
            } else if let Page::Launches { heading, units } = &mut page {
                match row[0].parse() {
                    Ok(id) if row.len() > 3 => self.add_launch(id, row, heading, *units, locale),
                    _ if row[0].is_empty() => *units = Some(row),
                    _ => {}
                }
            } else if let Page::Source = page {
                self.listings.add_row(row, locale);
            }
        }
        ensure!(!matches!(page, Page::Unknown), NOT_A_PROFILE);
        Ok(())
    }

    fn add_launch(&mut self, id: u64, row: &[&str], heading: &[&str], units: Option<&[&str]>, locale: Locale) {
        let cell = |name: &str| row.get(heading.iter().position(|&known| known == name)?).copied();
        let Some(kernel) = cell("Kernel Name") else { return };
        let [grid, block] = ["Grid Size", "Block Size"].map(|name| cells::shape(cell(name).unwrap_or_default()));
        let launch = self.launches.entry(id).or_insert_with(|| Launch {
            kernel: kernel.into(),
            grid,
            block,
            ..Launch::default()
        });
        if let Some(capability) = cell("CC").and_then(|it| it.replace(['.', ','], "").parse().ok()) {
            self.device.capability = capability;
        }
        if let Some(name) = cell("device__attribute_display_name") {
            self.device.name = name.into();
        }
        let mut add = |name: &str, unit: &str, value: &str| {
            let name = LABELS.iter().find(|(label, _)| *label == name).map_or(name, |(_, name)| name);
            let Some(value) = locale.number(value).map(|value| value * cells::scale(unit)) else { return };
            let is_metric = name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.contains([':', ' ']);
            if name == SM_COUNT {
                self.device.sm_count = value as u32;
            } else if is_metric
                && !OF_THE_MACHINE.iter().any(|it| name.starts_with(it))
                && launch.metrics.get(Metric::named(name)) == 0.0
            {
                launch.metrics.add(Metric::named(name), value);
            }
        };
        match ["Metric Name", "Metric Unit", "Metric Value"].map(cell) {
            [Some(name), Some(unit), Some(value)] => add(name, unit, value),
            _ => (heading.iter().zip(row).enumerate()).for_each(|(at, (name, value))| {
                add(name, units.and_then(|it| it.get(at).copied()).unwrap_or_default(), value)
            }),
        }
    }

    pub fn finish(self) -> Profile {
        let mut launches = self.launches.into_values().collect();
        let sources = self.listings.add_to(&mut launches);
        Profile { device: self.device, launches, sources }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const PAGES: &str = r#"==PROF== Connected, at last
the program says "hello, world
"ID","Kernel Name","Block Size","Grid Size","CC","Metric Name","Metric Unit","Metric Value"
"0","void k<int>(int *)","(32, 2, 1)","(3, 1, 1)","9.0","Duration","us","1,000.50"
"File Path","/usr/include/c++/13/cmath"
"Function Name","void k<int>(int *)"
"Line No","Source","Address","Source","Instructions Executed","L1 Wavefronts Shared","stall_mio"
"400","return x;","-","-","6","12","1"
"","","0x110","  LDS R1, [R2]","6","12","1"
"File Path","/gone/k.cu"
"Function Name","void k<int>(int *)"
"Line No","Source","Address","Source","Instructions Executed","L1 Wavefronts Shared","stall_mio"
"2","x = f(s[i]);","-","-","18","12","1"
"","","0x100","  MOV R2, R3","6","0","0"
"","","...","...","-","-","-"
"","","0x110","  LDS R1, [R2]","6","12","1"
"","","0x120","@P0 BRA 0x100","6","0","0"
"#;

    #[test]
    fn pages_join_and_an_inlined_instruction_gets_the_users_line() {
        let profile = Profile::from_csv(&PAGES.replace('\n', "\r\n")).unwrap();
        let [launch] = &profile.launches[..] else { panic!() };
        assert_eq!(
            (launch.block, launch.metrics.get(Metric::Duration), profile.device.capability),
            ([32, 2, 1], 1_000_500.0, 90)
        );
        let load = &launch.instructions[1];
        assert_eq!((load.offset, load.file.as_deref(), load.line), (Some(16), Some("/gone/k.cu"), Some(2)));
        assert_eq!(
            (&*launch.instructions[2].sass, &*profile.sources["/gone/k.cu"]),
            ("@P0 BRA 0x0", "\nx = f(s[i]);\n")
        );
        assert_eq!(crate::nsight::readable(&launch.kernel), "k<int>");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 256, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_export_is_refused_or_keeps_its_launches(at in 0..PAGES.len(), cut in 0..40usize, text in "[0-9,\"\n x-]{0,12}") {
            let damaged = format!("{}{text}{}", &PAGES[..at], &PAGES[(at + cut).min(PAGES.len())..]);
            if let Ok(profile) = Profile::from_csv(&damaged) {
                let launches = profile.launches.len();
                prop_assert!(crate::imported(profile).0.launches.len() == launches);
            }
        }
    }
}
