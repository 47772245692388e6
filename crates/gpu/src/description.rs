//! Reads a description: TOML that is complete, or that names a built-in `base` and gives what differs.

use crate::{Gpu, catalogue};
use toml::{Table, Value};

/// Sizes and counts in the timing model that may be anything but 0, by the ends of their names.
const NEVER_ZERO: [&str; 10] = [
    "_bytes",
    "_per_cycle",
    "_per_second",
    "_slowdown",
    "merged_reads",
    "queue",
    "pipeline",
    "_sectors",
    "_pipes",
    ".interval",
];
/// Timing figures that a complete description may leave out, as those of earlier releases do. They are then the H100's.
const OPTIONAL_TABLES: [&str; 4] = ["dram", "translation", "bulk_copy", "host_link"];
const OPTIONAL_FIGURES: [(&str, &str); 7] = [
    ("fetch", "preloaded_bytes"),
    ("load_store", "atomic_request_cycles"),
    ("load_store", "waiting_lookups"),
    ("memory", "l2_reach"),
    ("memory", "merged_reads"),
    ("memory", "whole_write_requests_per_cycle"),
    ("tensor", "single_sum_slowdown"),
];
/// No time is longer, and no cache of an SM larger.
const LARGEST_FIGURE: f64 = (1 << 24) as f64;

impl Gpu {
    /// `id` is what the user called it. The error says what is wrong with the text.
    pub fn from_description(id: &str, text: &str) -> Result<Gpu, String> {
        let table = resolved(text.trim_start_matches('\u{feff}'))?;
        let gpu = Gpu { id: id.into(), ..table.clone().try_into().map_err(one_line)? };
        gpu.check_limits()?;
        if gpu.has_timing_model() {
            check_timing("timing", &table["timing"])?;
        }
        Ok(gpu)
    }

    fn check_limits(&self) -> Result<(), String> {
        let (is, gives) = (&self.attributes, &self.allocation);
        let (block, shared) = (is.max_threads_per_block, is.max_shared_memory_per_multiprocessor);
        let limits = [
            ("ComputeCapabilityMajor", is.compute_capability_major, 1..=99),
            ("ComputeCapabilityMinor", is.compute_capability_minor, 0..=9),
            ("MultiProcessorCount", is.multi_processor_count, 1..=4096),
            ("ClockRate", is.clock_rate, 1000..=u32::MAX),
            ("MaxThreadsPerBlock", block, 32..=1024),
            ("MaxThreadsPerMultiProcessor", is.max_threads_per_multi_processor, block..=8192),
            ("MaxBlocksPerMultiprocessor", is.max_blocks_per_multiprocessor, 1..=256),
            ("MaxRegistersPerMultiprocessor", is.max_registers_per_multiprocessor, 8192..=1 << 20),
            ("MaxSharedMemoryPerMultiprocessor", shared, 1024..=1 << 24),
            ("MaxSharedMemoryPerBlockOptin", is.max_shared_memory_per_block_optin, 0..=shared),
            ("MaxSharedMemoryPerBlock", is.max_shared_memory_per_block, 0..=is.max_shared_memory_per_block_optin),
            ("ReservedSharedMemoryPerBlock", is.reserved_shared_memory_per_block, 0..=shared),
            ("schedulers", gives.schedulers, 1..=16),
            ("register_unit", gives.register_unit, 1..=8192),
            ("shared_unit", gives.shared_unit, 1..=shared),
        ];
        match limits.into_iter().find(|(_, value, allowed)| !allowed.contains(value)) {
            Some((key, value, allowed)) => {
                Err(format!("`{key}` is {value}, and must be from {} to {}", allowed.start(), allowed.end()))
            }
            None if self.name.contains(char::is_control) => Err("`name` has a control character".into()),
            None => Ok(()),
        }
    }
}

fn one_line(error: toml::de::Error) -> String {
    error.to_string().trim().replace("\nin ", " in ")
}

fn resolved(text: &str) -> Result<Table, String> {
    let mut own: Table = text.parse().map_err(one_line)?;
    let Some(base) = own.remove("base") else {
        if let Some(Value::Table(timing)) = own.get_mut("timing") {
            add_optional_figures(timing);
        }
        return Ok(own);
    };
    let text = base.as_str().and_then(catalogue::description);
    let mut table = resolved(text.ok_or(format!("`base` is {base}, which `warpsight gpus` does not list"))?)?;
    let (before, timing) = (table["attributes"].clone(), own.remove("timing"));
    let mut given = own.get("attributes").and_then(Value::as_table).into_iter().flat_map(Table::keys);
    if let Some(unknown) = given.find(|key| before.get(key).is_none()) {
        return Err(format!("there is no attribute `{unknown}`"));
    }
    overlay(&mut table, own);
    scale_memory(&mut table, &before);
    overlay(&mut table, timing.into_iter().map(|timing| ("timing".into(), timing)).collect());
    Ok(table)
}

fn add_optional_figures(timing: &mut Table) {
    let h100 = std::cell::LazyCell::new(|| {
        let text = catalogue::description("h100").expect("it is built in");
        text.parse::<Table>().expect("the built-in descriptions are tested")
    });
    for name in OPTIONAL_TABLES {
        timing.entry(name).or_insert_with(|| h100["timing"][name].clone());
    }
    for (name, key) in OPTIONAL_FIGURES {
        if let Some(Value::Table(table)) = timing.get_mut(name) {
            table.entry(key).or_insert_with(|| h100["timing"][name][key].clone());
        }
    }
}

fn overlay(table: &mut Table, changes: Table) {
    for (key, new) in changes {
        match (table.get_mut(&key), new) {
            (Some(Value::Table(old)), Value::Table(new)) => overlay(old, new),
            (_, new) => drop(table.insert(key, new)),
        }
    }
}

/// The base's measured rates become this GPU's: L2's by the SMs that ask, and DRAM's by its peak.
fn scale_memory(table: &mut Table, before: &Value) {
    let after = table["attributes"].clone();
    let ratio = |key: &str| Some(after.get(key)?.as_integer()? as f64 / before.get(key)?.as_integer()?.max(1) as f64);
    let ratio = |key| ratio(key).unwrap_or(1.0);
    for (key, figure) in table["timing"]["memory"].as_table_mut().into_iter().flatten() {
        match (&**key, figure) {
            ("l2_bytes", Value::Integer(bytes)) => *bytes = (*bytes as f64 * ratio("L2CacheSize")).round() as i64,
            ("dram_bytes_per_cycle", Value::Float(rate)) => {
                *rate *= ratio("MemoryClockRate") * ratio("GlobalMemoryBusWidth") / ratio("ClockRate")
            }
            (key, Value::Float(rate)) if key.ends_with("_per_cycle") => *rate *= ratio("MultiProcessorCount"),
            _ => {}
        }
    }
}

fn check_timing(key: &str, value: &Value) -> Result<(), String> {
    let figure = match value {
        Value::Table(table) => {
            return table.iter().try_for_each(|(name, it)| check_timing(&format!("{key}.{name}"), it));
        }
        Value::Array(figures) if figures.is_empty() => return Err(format!("`{key}` is empty")),
        Value::Array(figures) => return figures.iter().try_for_each(|it| check_timing(key, it)),
        Value::Integer(whole) => *whole as f64,
        Value::Float(real) => *real,
        _ => return Ok(()),
    };
    let may_be_zero = key == "timing.fetch.preloaded_bytes" || !NEVER_ZERO.iter().any(|end| key.ends_with(end));
    let least = if may_be_zero { 0.0 } else { 0.001 };
    let most = match key {
        "timing.memory.l2_bytes" => (1u64 << 40) as f64,
        _ if key.starts_with("timing.fetch.lines") => 256.0,
        _ => LARGEST_FIGURE,
    };
    let problem = || format!("`{key}` is {figure}, and must be from {least} to {most}");
    (least..=most).contains(&figure).then_some(()).ok_or_else(problem)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const HALF: &str = "\u{feff}base = \"h100\"\r\nname = \"é\"\r\n[attributes]\r\nMultiProcessorCount = 66\r\n\
                        MemoryClockRate = 1309500\r\n[timing.memory]\r\nwrite_sectors_per_cycle = 5.0\r\n";

    #[test]
    fn a_description_changes_its_base_and_the_memory_rates_follow() {
        let gpu = Gpu::from_description("half.toml", HALF).unwrap();
        let memory = &gpu.timing.memory;
        assert_eq!((&*gpu.name, gpu.architecture(), gpu.is_checked_on_hardware()), ("é", 90, false));
        assert_eq!(
            [memory.read_sectors_per_cycle, memory.dram_bytes_per_cycle, memory.write_sectors_per_cycle],
            [66.0, 775.0, 5.0]
        );
    }

    #[test]
    fn dram_runs_a_little_below_each_gpus_nominal_bandwidth() {
        for (name, nominal) in [("t4", 320.0), ("a100", 1555.0), ("rtx4090", 1008.0), ("h200", 4800.0)] {
            let gpu = Gpu::named(name).unwrap();
            let modelled = gpu.timing.memory.dram_bytes_per_cycle * f64::from(gpu.attributes.clock_rate) / 1e6;
            assert!((0.85..0.92).contains(&(modelled / nominal)), "{name}: {modelled} GB/s");
        }
    }

    #[test]
    fn a_complete_description_may_leave_out_the_optional_figures() {
        let mut table: Table = catalogue::description("h100").unwrap().parse().unwrap();
        let timing = table["timing"].as_table_mut().unwrap();
        for name in OPTIONAL_TABLES {
            timing.remove(name).unwrap();
        }
        for (name, key) in OPTIONAL_FIGURES {
            timing[name].as_table_mut().unwrap().remove(key).unwrap();
        }
        let gpu = Gpu::from_description("old.toml", &table.to_string()).unwrap();
        assert_eq!(format!("{:?}", gpu.timing), format!("{:?}", Gpu::named("h100").unwrap().timing));
    }

    #[test]
    fn a_gpu_may_preload_no_code() {
        let gpu = Gpu::from_description("x", "base = \"h100\"\ntiming.fetch.preloaded_bytes = 0").unwrap();
        assert_eq!(gpu.timing.fetch.preloaded_bytes, 0);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, named) in [
            ("base = \"h101\"", "`base` is \"h101\""),
            ("name = \"x\"", "missing field"),
            ("base = \"t4\"\nattributes = 3", "attributes"),
            ("base = \"t4\"\nattributes.SmCount = 3", "no attribute `SmCount`"),
            ("base = \"t4\"\nattributes.MultiProcessorCount = 0", "`MultiProcessorCount` is 0"),
            ("base = \"t4\"\ntiming.memory.l2_latency = []", "`timing.memory.l2_latency` is empty"),
            ("base = \"t4\"\ntiming.memory.dram_bytes_per_cycle = nan", "dram_bytes_per_cycle` is NaN"),
            ("base = \"t4\"\ntiming.constant.line_bytes = 0", "line_bytes` is 0"),
        ] {
            let error = Gpu::from_description("x", text).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 128, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_description_is_refused_or_usable(at in 0..HALF.len(), byte in b' '..b'z') {
            let mut bytes = HALF.as_bytes().to_vec();
            bytes[at] = byte;
            let gpu = Gpu::from_description("x", &String::from_utf8_lossy(&bytes));
            let needs = crate::BlockNeeds { threads: 32, registers_per_thread: 32, ..Default::default() };
            prop_assert!(gpu.map_or(true, |gpu| gpu.occupancy(needs).blocks() > 0));
        }
    }
}
