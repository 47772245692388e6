//! What bounds a kernel, in the few words that fit a table.

use warpsight_report::stalls::Group;
use warpsight_report::timing::{Bound, Unit};

pub fn name(bound: Bound) -> String {
    match bound {
        Bound::Launch => "launch overhead".into(),
        Bound::Throughput(unit) => of_unit(unit),
        Bound::Latency(reason) => of_stalls(reason.group()).into(),
    }
}

fn of_unit(unit: Unit) -> String {
    match unit {
        Unit::Lsu => "shared/L1".into(),
        Unit::Alu | Unit::Fma | Unit::Fp64 | Unit::Xu | Unit::Adu | Unit::L2 | Unit::Dram => unit.name().to_uppercase(),
        _ => unit.name().replace('_', " "),
    }
}

fn of_stalls(group: Group) -> &'static str {
    match group {
        Group::MemoryDependency | Group::MemoryThrottle | Group::Texture => "memory latency",
        Group::ConstantMiss => "constant misses",
        Group::ExecutionDependency => "dependencies",
        Group::Synchronization => "synchronization",
        Group::InstructionFetch => "instruction fetch",
        Group::PipeBusy | Group::NotSelected | Group::Other => "latency",
    }
}
