//! Sums the host's calls by line, and works out what other ways of making them would save.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use warpsight_engine::Extent;
use warpsight_gpu::Gpu;
use warpsight_report::host::{CallKind, HostCall};
use warpsight_report::{Location, Report};
use warpsight_runtime::costs::{self, Cost, Route, transfer_time};
use warpsight_runtime::{Call, HeldBack, HostStack, Order};

/// So many earlier operations are looked at for work that another could have overlapped.
const RECENT_OPERATIONS: usize = 16;
const LINES_KEPT: usize = 2;

struct Recent {
    order: Order,
    extents: Vec<Extent>,
    /// In nanoseconds, once it is placed.
    times: Range<u64>,
}

impl Recent {
    fn shares_data_with(&self, other: &Recent) -> bool {
        self.extents.iter().any(|ours| other.extents.iter().any(|theirs| ours.conflicts_with(theirs)))
    }
}

#[derive(Default)]
pub struct HostCalls {
    by_stack: HashMap<(HostStack, String), HostCall>,
    recent: VecDeque<Recent>,
    /// The call that made each live allocation.
    makers: HashMap<u64, HostStack>,
    /// The maker of what the call in progress has freed.
    freed: Option<HostStack>,
    /// By maker, what it took to free each buffer that could have been kept for its next call.
    spare: HashMap<HostStack, Vec<u64>>,
}

fn kind_of(kind: costs::CallKind) -> CallKind {
    match kind {
        costs::CallKind::Allocation => CallKind::Allocation,
        costs::CallKind::Free => CallKind::Free,
        costs::CallKind::Pooled => CallKind::Pooled,
        costs::CallKind::Launch => CallKind::Launch,
        costs::CallKind::GraphLaunch => CallKind::GraphLaunch,
        costs::CallKind::Copy => CallKind::Copy,
        costs::CallKind::PageableCopy => CallKind::PageableCopy,
        costs::CallKind::Fill => CallKind::Fill,
        costs::CallKind::Wait => CallKind::Wait,
    }
}

impl HostCalls {
    fn entry(&mut self, call: Call) -> &mut HostCall {
        self.by_stack.entry((call.stack.clone(), call.api.into())).or_insert_with(|| {
            let lines = call.host.lines(call.stack);
            let lines = lines.iter().take(LINES_KEPT).map(|at| Location::new(&at.file, at.line, ""));
            HostCall { api: call.api.into(), lines: lines.collect(), ..HostCall::default() }
        })
    }

    pub fn allocated(&mut self, call: Call, start: u64) {
        self.makers.insert(start, call.stack.clone());
    }

    pub fn freed(&mut self, start: u64) {
        self.freed = self.makers.remove(&start);
    }

    pub fn called(&mut self, gpu: &Gpu, call: Call, cost: Cost) {
        if let Some(maker) = self.freed.take().filter(|_| cost.kind == costs::CallKind::Free) {
            self.spare.entry(maker).or_default().push(cost.overhead);
        }
        let is_allocation = cost.kind == costs::CallKind::Allocation;
        let spare = is_allocation.then(|| self.spare.get_mut(call.stack)?.pop()).flatten();
        let sum = self.entry(call);
        if let Some(freeing) = spare {
            sum.savings.repeats += 1;
            sum.savings.by_reuse += freeing + cost.overhead;
        }
        sum.kind = kind_of(cost.kind);
        sum.calls += 1;
        sum.bytes += cost.bytes;
        sum.overhead += cost.overhead;
        sum.waits += u64::from(cost.has_waited);
        sum.waited += cost.waited;
        if sum.kind == CallKind::PageableCopy {
            let [pageable, pinned] =
                [Route::Pageable, Route::Pinned].map(|route| transfer_time(gpu, route, cost.bytes));
            sum.savings.by_pinning += (pageable - pinned).as_nanos() as u64;
        }
    }

    /// For a launch with a modelled time.
    pub fn launched(&mut self, call: Call, nanoseconds: u64) {
        if nanoseconds < costs::LAUNCH {
            let savings = &mut self.entry(call).savings;
            savings.short_launches += 1;
            savings.by_graph +=
                costs::LAUNCH - nanoseconds.saturating_sub(costs::EMPTY_KERNEL) - costs::KERNEL_IN_GRAPH;
        }
    }

    /// For the work that is about to be placed.
    pub fn touched(&mut self, order: &Order, extents: Vec<Extent>) {
        self.recent.push_back(Recent { order: order.clone(), extents, times: 0..0 });
        if self.recent.len() > RECENT_OPERATIONS {
            self.recent.pop_front();
        }
    }

    pub fn placed(&mut self, call: Call, order: &Order, times: Range<u64>, held_back: Option<HeldBack>) {
        let Some(own) = self.recent.back_mut().filter(|own| own.order.serial == order.serial) else { return };
        own.times = times;
        let Some(held_back) = held_back.filter(|_| !order.is_on_legacy_stream) else { return };
        if let saved @ 1.. = self.could_overlap(held_back.nanoseconds) {
            let savings = &mut self.entry(Call { api: &held_back.by.api, stack: &held_back.by.stack, ..call }).savings;
            savings.held_back += 1;
            savings.by_overlap += saved;
        }
    }

    /// For how long the last operation could have run beside the program's other streams, had it not been held back.
    /// It could not if it shares data with their work, directly or through the default stream's.
    fn could_overlap(&self, held_for: u64) -> u64 {
        let mut earlier = self.recent.iter().rev();
        let Some(own) = earlier.next() else { return 0 };
        let ready = own.times.start - held_for;
        let meanwhile = earlier.filter(|other| other.order.stream != own.order.stream && other.times.end > ready);
        let (on_default, on_others): (Vec<_>, Vec<_>) = meanwhile.partition(|other| other.order.is_on_legacy_stream);
        let mut needed = on_default.into_iter().filter(|other| other.shares_data_with(own)).chain([own]);
        if needed.any(|needed| on_others.iter().any(|other| other.shares_data_with(needed))) {
            return 0;
        }
        let ended = on_others.iter().filter(|other| other.times.end <= own.times.start);
        let theirs: u64 = ended.map(|other| other.times.end - other.times.start.max(ready)).sum();
        theirs.min(held_for).min(own.times.end - own.times.start)
    }

    /// The dearest come first.
    pub fn add_to(self, report: &mut Report) {
        let mut by_line = BTreeMap::<_, HostCall>::new();
        // A graph's nodes were not called when they ran.
        for mut call in std::mem::take(&mut report.host_calls).into_iter().chain(self.by_stack.into_values()) {
            if call.calls == 0 {
                continue;
            }
            // Nor were a kernel's children.
            if call.savings.short_launches > call.calls {
                (call.savings.short_launches, call.savings.by_graph) = (0, 0);
            }
            let key = (call.lines.clone(), call.api.clone(), call.kind);
            by_line.entry(key).and_modify(|sum| add(sum, &call)).or_insert(call);
        }
        report.host_calls = by_line.into_values().collect();
        report.host_calls.sort_by_key(|call| std::cmp::Reverse(call.time()));
    }
}

fn add(sum: &mut HostCall, call: &HostCall) {
    sum.calls += call.calls;
    sum.bytes += call.bytes;
    sum.overhead += call.overhead;
    sum.waits += call.waits;
    sum.waited += call.waited;
    sum.savings.by_pinning += call.savings.by_pinning;
    sum.savings.by_reuse += call.savings.by_reuse;
    sum.savings.repeats += call.savings.repeats;
    sum.savings.by_graph += call.savings.by_graph;
    sum.savings.short_launches += call.savings.short_launches;
    sum.savings.by_overlap += call.savings.by_overlap;
    sum.savings.held_back += call.savings.held_back;
}
