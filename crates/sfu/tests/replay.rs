//! Replays results recorded on the GPU.
//!
//! `recorded.bin` is little-endian: a count and that many 32-bit inputs, then for each function its 32-bit results
//! for those inputs and 512 64-bit digests, one per binade (the top 9 bits of the input).

const RECORDING: &[u8] = include_bytes!("recorded.bin");
const BINADES: usize = 512;
const NEGATIVE: usize = 256;

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

/// The inputs, and one function's results and digests.
fn recording(function_number: usize) -> [&'static [u8]; 3] {
    let sample_bytes = 4 * words(RECORDING).next().unwrap() as usize;
    let (inputs, functions) = RECORDING[4..].split_at(sample_bytes);
    let record = functions.chunks(sample_bytes + 8 * BINADES).nth(function_number).unwrap();
    let (results, digests) = record.split_at(sample_bytes);
    [inputs, results, digests]
}

fn check_samples(function_number: usize, function: impl Fn(u32) -> u32) {
    let [inputs, results, _] = recording(function_number);
    for (input, expected) in words(inputs).zip(words(results)) {
        let actual = function(input);
        assert!(actual == expected, "{input:#010x} gives {actual:#010x}, but {expected:#010x} on the GPU");
    }
}

/// The digest is that of `digest_kernel` in `measure/probe.cu`.
fn check_binades(function_number: usize, function: impl Fn(u32) -> u32, binades: impl IntoIterator<Item = usize>) {
    let [_, _, digests] = recording(function_number);
    let differs = |&binade: &usize| {
        let digest = (0..1 << 23).fold(0u64, |sum, fraction| {
            let input = (binade as u32) << 23 | fraction;
            let mixed = (u64::from(input) << 32 | u64::from(function(input))).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            sum.wrapping_add((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93))
        });
        digest.to_le_bytes() != digests[8 * binade..][..8]
    };
    let differing: Vec<usize> = binades.into_iter().filter(differs).collect();
    assert!(differing.is_empty(), "binades that differ from the GPU: {differing:?}");
}

macro_rules! replay {
    ($($number:literal $function:ident $binades:expr;)*) => {$(
        mod $function {
            use super::*;
            use warpsight_sfu::$function;

            #[test]
            fn matches_samples() {
                check_samples($number, $function);
            }

            #[test]
            fn matches_whole_binades() {
                check_binades($number, $function, $binades);
            }

            #[test]
            #[ignore = "evaluates all 2^32 inputs"]
            fn matches_every_input() {
                check_binades($number, $function, 0..BINADES);
            }
        }
    )*};
}

// The binades are chosen to reach every table entry.
replay! {
    0 rcp [127];
    1 rsq [127, 128];
    2 sqrt [127, 128];
    3 ex2 [127, NEGATIVE + 126];
    4 lg2 [126, 127];
    5 sin [125, NEGATIVE + 126];
    6 cos [126];
    7 tanh 119..130;
    8 rcp64h [127];
    9 rsq64h [127];
}
