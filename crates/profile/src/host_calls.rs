//! Sums the host's calls by line, and works out what other ways of making them would save.

use std::collections::{BTreeMap, HashMap, VecDeque};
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
}

#[derive(Default)]
pub struct HostCalls {
    by_stack: HashMap<(HostStack, String), HostCall>,
    recent: VecDeque<Recent>,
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

    pub fn called(&mut self, gpu: &Gpu, call: Call, cost: Cost) {
        let sum = self.entry(call);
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
        self.recent.push_back(Recent { order: order.clone(), extents });
        if self.recent.len() > RECENT_OPERATIONS {
            self.recent.pop_front();
        }
    }

    /// It counts if the work just before was on another of the program's own streams, and nothing since this stream's
    /// last work shares any data with it.
    pub fn held_back(&mut self, call: Call, order: &Order, held_back: HeldBack, nanoseconds: u64) {
        let mut earlier = self.recent.iter().rev();
        let Some(own) = earlier.next().filter(|own| own.order.serial == order.serial && !order.is_on_legacy_stream)
        else {
            return;
        };
        let others: Vec<_> = earlier.take_while(|other| other.order.stream != order.stream).collect();
        let conflicts = |other: &&Recent| {
            other.extents.iter().any(|theirs| own.extents.iter().any(|ours| ours.conflicts_with(theirs)))
        };
        if others.iter().any(conflicts) || others.iter().all(|other| other.order.is_on_legacy_stream) {
            return;
        }
        let savings = &mut self.entry(Call { api: &held_back.by.api, stack: &held_back.by.stack, ..call }).savings;
        savings.held_back += 1;
        savings.by_overlap += held_back.nanoseconds.min(nanoseconds);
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
    sum.savings.by_graph += call.savings.by_graph;
    sum.savings.short_launches += call.savings.short_launches;
    sum.savings.by_overlap += call.savings.by_overlap;
    sum.savings.held_back += call.savings.held_back;
}
