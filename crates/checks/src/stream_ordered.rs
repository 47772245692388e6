//! Memory from `cudaMallocAsync` or a graph's node may be used only between its allocation and its free, in stream order.

use crate::calls::host_locations;
use crate::{Findings, History};
use std::collections::{BTreeMap, HashMap};
use warpsight_report::{Finding, Location, kind};
use warpsight_runtime::{Call, HostStack, Order};
use warpsight_sass::{SourceLine, names};

/// By start.
#[derive(Default)]
pub struct Lifetimes(HashMap<u64, Lifetime>);

struct Lifetime {
    allocated: Order,
    stack: HostStack,
    /// The last on each stream.
    uses: BTreeMap<u64, Use>,
}

/// A launch or a copy.
#[derive(Clone)]
pub struct Use {
    pub order: Order,
    pub stack: HostStack,
    pub api: String,
    /// For a launch, its mangled name and the line of an access.
    pub kernel: Option<(String, Option<SourceLine>)>,
}

impl Use {
    fn name(&self) -> String {
        self.kernel.as_ref().map_or(self.api.clone(), |(kernel, _)| format!("`{}`", names::readable(kernel)))
    }

    fn finding(&self, call: Call, kind: &str, message: String, other: Vec<Location>) -> Finding {
        let access =
            self.kernel.iter().flat_map(|(_, line)| line).map(|at| Location::new(&at.file, at.line, "it is used here"));
        let issued = host_locations(call, &self.stack, "this is on another stream").into_iter().take(1);
        Finding {
            kind: kind.into(),
            kernel: self.kernel.as_ref().map(|(kernel, _)| kernel.clone()),
            message,
            locations: access.chain(issued).chain(other.into_iter().take(1)).collect(),
            help: Some(crate::race::STREAM_HELP.into()),
            count: 1,
            ..Finding::default()
        }
    }
}

impl Lifetimes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn allocated(&mut self, call: Call, start: u64, order: &Order) {
        self.0.insert(start, Lifetime { allocated: order.clone(), stack: call.stack.clone(), uses: BTreeMap::new() });
    }

    pub fn used(
        &mut self,
        call: Call,
        address: u64,
        describe: impl FnOnce() -> Use,
        history: &History,
        findings: &mut Findings,
    ) {
        let Some(allocation) = call.memory.holding(address, 1) else { return };
        let Some(lifetime) = self.0.get_mut(&allocation.start) else { return };
        let user = describe();
        if user.order.may_overlap(&lifetime.allocated) {
            let message = format!("{} may use {} before it exists", user.name(), history.name(call, allocation));
            let allocated = host_locations(call, &lifetime.stack, "its stream may not have got here");
            findings.add(user.finding(call, kind::GLOBAL_RACE, message, allocated));
        }
        lifetime.uses.insert(user.order.stream, user);
    }

    /// It has no `order` if the device was waited for.
    pub fn freed(&mut self, call: Call, start: u64, order: Option<&Order>, findings: &mut Findings) {
        let (Some(lifetime), Some(order)) = (self.0.remove(&start), order) else { return };
        for user in lifetime.uses.values().filter(|user| order.may_overlap(&user.order)) {
            let message = format!("{} frees memory that {} may still be using", call.api, user.name());
            findings.add(user.finding(
                call,
                kind::USE_AFTER_FREE,
                message,
                host_locations(call, call.stack, "it is freed here"),
            ));
        }
    }
}
