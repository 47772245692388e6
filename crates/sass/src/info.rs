//! What the `.nv.info` sections say about each kernel.

use crate::isa::{Reg, Value};
use crate::{Cubin, Error};
use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Mangled.
    pub name: String,
    /// Its code's index among the cubin's sections.
    pub section: usize,
    pub registers: u32,
    /// Where the parameters start in constant bank 0.
    pub parameter_base: u32,
    pub parameters: Vec<Parameter>,
    /// Static shared memory, with the part that the driver reserves if there is any.
    pub shared_bytes: u32,
    /// Stack per thread, as far as the compiler can tell.
    pub stack_bytes: u32,
    /// One more than the highest named barrier that it may use.
    pub barriers: u32,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u32>,
    /// The shape of its clusters, if the kernel fixes it.
    pub cluster: Option<[u32; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parameter {
    pub offset: u32,
    pub bytes: u32,
}

const MAX_THREADS: u8 = 0x05;
const PARAM_CBANK: u8 = 0x0a;
const REQUIRED_THREADS: u8 = 0x10;
const MIN_STACK_SIZE: u8 = 0x12;
const KPARAM_INFO: u8 = 0x17;
const COOP_GROUP_INSTR_OFFSETS: u8 = 0x28;
const COOP_GROUP_MASK_REGIDS: u8 = 0x29;
const REGCOUNT: u8 = 0x2f;
const CTA_PER_CLUSTER: u8 = 0x3d;
const KPARAM_INFO_V2: u8 = 0x45;
const NUM_BARRIERS: u8 = 0x4c;
/// A record with a length and that many bytes. The other formats have their value in their header.
const FORMAT_SIZED: u8 = 4;

fn records(mut data: &[u8]) -> Result<Vec<(u8, Vec<u32>)>, Error> {
    let mut records = Vec::new();
    while let Some((&[format, attribute, low, high], rest)) = data.split_first_chunk() {
        let value = u16::from_le_bytes([low, high]);
        if format != FORMAT_SIZED {
            records.push((attribute, vec![value.into()]));
            data = rest;
            continue;
        }
        let (body, rest) =
            rest.split_at_checked(value.into()).ok_or_else(|| Error::Cubin(".nv.info ends too soon".into()))?;
        records.push((attribute, body.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()));
        data = rest;
    }
    Ok(records)
}

pub(crate) fn kernels(cubin: &Cubin) -> Result<Vec<Kernel>, Error> {
    let by_name: HashMap<_, _> = cubin.sections.iter().map(|section| (section.name.as_str(), section)).collect();
    let records_of = |name: &str| records(by_name.get(name).map_or(&[], |section| &section.data));
    let mut by_symbol = HashMap::new();
    for (attribute, words) in records_of(".nv.info")? {
        if let [symbol, value] = words[..] {
            by_symbol.insert((attribute, symbol as usize), value);
        }
    }
    let mut kernels = Vec::new();
    for (index, symbol) in cubin.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_kernel) {
        let Some(section) = symbol.section else { continue };
        // All ones means that recursion hides the size.
        let value = |attribute| by_symbol.get(&(attribute, index)).copied().filter(|&n| n != !0).unwrap_or(0);
        let shared = by_name.get(format!(".nv.shared.{}", symbol.name).as_str());
        let mut kernel = Kernel {
            name: symbol.name.clone(),
            section,
            registers: value(REGCOUNT),
            barriers: cubin.sections[section].barriers,
            stack_bytes: value(MIN_STACK_SIZE),
            shared_bytes: shared.map_or(0, |shared| shared.size.try_into().unwrap_or(u32::MAX)),
            ..Kernel::default()
        };
        for (attribute, words) in records_of(&format!(".nv.info.{}", symbol.name))? {
            let product = || Some(words.iter().fold(1, |all: u32, &n| all.saturating_mul(n)));
            match (attribute, &words[..]) {
                (PARAM_CBANK, &[_, place]) => kernel.parameter_base = place & 0xffff,
                (KPARAM_INFO, &[_, place, flags]) => {
                    kernel.parameters.push(Parameter { offset: place >> 16, bytes: flags >> 18 })
                }
                (KPARAM_INFO_V2, &[_, place, flags]) => {
                    kernel.parameters.push(Parameter { offset: place >> 16, bytes: flags & 0xffff })
                }
                (MAX_THREADS | REQUIRED_THREADS, _) => kernel.max_threads = product(),
                (NUM_BARRIERS, &[count]) => kernel.barriers = count,
                (CTA_PER_CLUSTER, &[x, y, z]) => kernel.cluster = Some([x, y, z]),
                _ => {}
            }
        }
        kernel.parameters.sort();
        kernels.push(kernel);
    }
    Ok(kernels)
}

/// The `_sync` operations of a code section, by offset, each with the mask that the source gave it.
/// In converged code the instruction itself has lost that mask.
pub(crate) fn sync_masks(cubin: &Cubin, function: &str) -> Result<HashMap<u64, Option<Value>>, Error> {
    const FULL: u32 = !0;
    const LANE_REGISTER: u32 = 5;
    let records = records(cubin.section(&format!(".nv.info.{function}")).map_or(&[], |section| &section.data))?;
    let words = |wanted| records.iter().filter(move |(attribute, _)| *attribute == wanted).flat_map(|(_, words)| words);
    let mask = |&id: &u32| match id {
        FULL => Some(Value::Immediate(FULL)),
        _ if id >> 24 == LANE_REGISTER => Some(Value::Reg(Reg::Lane(id as u8))),
        _ => None,
    };
    Ok(words(COOP_GROUP_INSTR_OFFSETS).map(|&at| at.into()).zip(words(COOP_GROUP_MASK_REGIDS).map(mask)).collect())
}
