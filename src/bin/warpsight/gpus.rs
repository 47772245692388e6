//! `warpsight gpus`, and what `--gpu` chooses.

use anyhow::Result;
use std::ffi::OsString;
use warpsight::gpus::load;
use warpsight_gpu::{Gpu, OLDEST_ARCHITECTURE};

const ARCHITECTURE_FLAGS: [&str; 6] =
    ["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"];

pub fn list() -> Result<u8> {
    let row = |cells: [&str; 8]| {
        let [id, name, generation, architecture, sms, shared, bandwidth, basis] = cells;
        format!("{id:<9}{name:<25}{generation:<11}{architecture:<7}{sms:>4}{shared:>11}{bandwidth:>6}  {basis}\n")
    };
    let mut text = row(["--gpu", "Name", "Generation", "", "SMs", "Shared KiB", "GB/s", "Basis"]);
    for gpu in Gpu::names().filter_map(Gpu::named) {
        let (is, all) = (&gpu.attributes, gpu.attribute_table());
        let bandwidth = u64::from(all["MemoryClockRate"]) * u64::from(all["GlobalMemoryBusWidth"]) / 4_000_000;
        let basis = match gpu.has_timing_model() {
            _ if gpu.is_checked_on_hardware() => "its own code; checked against hardware",
            true => "its own code; published figures only",
            false => "memory rules on sm_75 code, no times; published figures only",
        };
        let [sms, shared] =
            [is.multi_processor_count, is.max_shared_memory_per_multiprocessor >> 10].map(|it| it.to_string());
        let architecture = format!("sm_{}", gpu.capability());
        text +=
            &row([&gpu.id, &gpu.name, gpu.generation(), &architecture, &sms, &shared, &bandwidth.to_string(), basis]);
    }
    text += "\n--gpu also takes a generation, an sm_XX, a description file, or a list such as k40,t4,h100.\n";
    crate::output::print(&text)
}

/// For the command line's parser.
pub fn checked(names: &str) -> Result<String, String> {
    load(names).map(|_| names.into()).map_err(|error| format!("{error:#}"))
}

/// The value of `--gpu` on a command line.
pub fn named_in(words: &[OsString]) -> Option<String> {
    let mut words = words.iter().take_while(|word| *word != "--").map(|word| word.to_string_lossy());
    let flag = words.find(|word| word == "--gpu" || word.starts_with("--gpu="))?;
    flag.strip_prefix("--gpu=").map(String::from).or_else(|| words.next().map(String::from))
}

/// If the user's flags name only architectures that today's compiler has dropped, they choose the newest as the GPU.
/// `words` have nvcc's flags marked.
pub fn with_gpu_of_architecture(words: Vec<OsString>) -> Vec<OsString> {
    let (mut kept, mut named, mut rest) = (Vec::new(), Vec::<u32>::new(), words.iter());
    let numbers = regex_lite::Regex::new(r"(?:sm|compute)_([0-9]+)|native|all").expect("the pattern is valid");
    while let Some(word) = rest.next() {
        let text = word.to_string_lossy();
        let flag = text.strip_prefix("--nvcc=").unwrap_or_default();
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value.into())));
        if ARCHITECTURE_FLAGS.contains(&name) {
            let value = value.or_else(|| Some(rest.next()?.to_string_lossy())).unwrap_or_default();
            named.extend(
                numbers
                    .captures_iter(&value)
                    .map(|it| it.get(1).and_then(|n| n.as_str().parse().ok()).unwrap_or(u32::MAX)),
            );
        } else {
            kept.push(word.clone());
            kept.extend(rest.by_ref().take(if text == "--" { usize::MAX } else { 0 }).cloned());
        }
    }
    let Some(newest) = named.into_iter().max().filter(|&newest| newest < OLDEST_ARCHITECTURE) else { return words };
    match named_in(&words).map(|names| load(&names)) {
        None => kept.insert(2, format!("--gpu=sm_{newest}").into()),
        Some(Ok(gpus)) if gpus.iter().any(|gpu| !gpu.has_timing_model()) => {}
        Some(_) => return words,
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dropped_architectures_choose_the_gpu() {
        let rewritten = |flags: &str| {
            let words = format!("warpsight run {flags}").replace('%', "--nvcc=");
            let words = with_gpu_of_architecture(words.split(' ').map(OsString::from).collect());
            words[2..].join(" ".as_ref()).to_string_lossy().replace("--nvcc=", "%")
        };
        assert_eq!(rewritten("a.cu %-arch=sm_35 %-G -- --gpu"), "--gpu=sm_35 a.cu %-G -- --gpu");
        assert_eq!(rewritten("%-gencode %arch=compute_20,code=sm_21 %-arch %sm_13 a.cu"), "--gpu=sm_21 a.cu");
        assert_eq!(rewritten("--gpu k40,t4 %-arch=sm_35"), "--gpu k40,t4");
        for kept in ["%-arch=sm_35 --gpu=h100", "%-arch=sm_35 %-arch=sm_80", "%-arch=native", "-- %-arch=sm_35"] {
            assert_eq!(rewritten(kept), kept);
        }
    }
}
