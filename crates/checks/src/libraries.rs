//! What a library's call reads and writes, checked as a kernel's accesses are.

use crate::calls::host_locations;
use crate::stream_ordered::Use;
use crate::{Checker, race, uninit};
use std::collections::HashSet;
use warpsight_report::words::counted;
use warpsight_report::{Finding, kind};
use warpsight_runtime::{Call, LibraryAccess, LibraryCall, Order, Region};

/// The target of a transfer that only reads.
const NOWHERE: Region = Region { start: 0, width: 0, height: 1, depth: 1, pitch: 0, slice: 0 };

fn finding(call: Call, kind: &str, message: String, access: &LibraryAccess) -> Finding {
    Finding {
        kind: kind.into(),
        message,
        locations: host_locations(call, call.stack, ""),
        notes: vec![format!("`{}` is {}", access.operand, access.layout)],
        count: 1,
        ..Finding::default()
    }
}

impl Checker {
    /// The call is about to be computed.
    pub fn library_call(&mut self, call: Call, library: &LibraryCall, order: &Order) {
        // A triangle or a batch is many accesses, and one uninitialised read is enough to tell of.
        let mut has_read_unwritten = false;
        for access in &library.accesses {
            if !library.is_in_bounds(access) {
                self.report_bad_operand(call, access);
                self.forgive_unwritten(call, access);
                continue;
            }
            let region = Region::from(access.footprint);
            if self.tools.memory && !self.pools.is_empty() {
                self.pools.check_transfer(call, region, &mut self.findings);
            }
            if self.tools.races {
                let (to, from) = if access.writes { (region, None) } else { (NOWHERE, Some(region)) };
                let transfer = race::Transfer::new(call, to, from, order);
                self.streams.transfer(call, transfer, &self.shadows, &self.history, &mut self.findings);
                let user =
                    || Use { order: order.clone(), stack: call.stack.clone(), api: call.api.into(), kernel: None };
                self.lifetimes.used(call, region.start, user, &self.history, &mut self.findings);
            }
            if self.tools.uninitialized && access.reads && !has_read_unwritten {
                has_read_unwritten = self.check_initialized(call, access);
            }
        }
        if self.tools.races {
            self.check_product_in_place(call, library);
        }
        library.writes().for_each(|region| self.mark_written(call, region));
        self.findings.note_origin(call);
    }

    /// The host loads the factors first, which a GPU does not.
    fn check_product_in_place(&mut self, call: Call, library: &LibraryCall) {
        if !call.api.to_ascii_lowercase().contains("gemm") && call.api != "cublasLtMatmul" {
            return;
        }
        let written: HashSet<_> = library.writes().map(|region| region.start).collect();
        let mut factors = library.accesses.iter().filter(|access| matches!(access.operand, "A" | "B"));
        if let Some(access) = factors.find(|it| library.is_in_bounds(it) && written.contains(&it.footprint.start)) {
            let message =
                format!("{} writes its result over `{}`, which it is still reading", call.api, access.operand);
            self.findings.add(finding(call, kind::GLOBAL_RACE, message, access));
        }
    }

    fn mark_written(&mut self, call: Call, region: Region) {
        if self.tools.uninitialized {
            uninit::transfer(call, region, None, &self.shadows, &mut self.carried, &self.history, &mut self.findings);
        }
    }

    /// A result that is out of bounds is not computed, which is no second mistake.
    fn forgive_unwritten(&mut self, call: Call, access: &LibraryAccess) {
        let start = access.footprint.start;
        if let Some(allocation) = call.memory.holding(start, 1).filter(|_| access.writes) {
            let width = allocation.range().end - start;
            self.mark_written(call, Region { start, width, pitch: width, slice: width, ..NOWHERE });
        }
    }

    fn report_bad_operand(&mut self, call: Call, access: &LibraryAccess) {
        let (start, span) = (access.footprint.start, access.footprint.span());
        let action = format!("{} {} `{}`", call.api, if access.writes { "writes" } else { "reads" }, access.operand);
        let is_freed = call.memory.nearest(start).is_some_and(|near| near.freed && near.range().contains(&start));
        let (kind, message, help) = match call.memory.holding(start, 1) {
            Some(allocation) => {
                let overrun = counted(span - (allocation.range().end - start), "byte");
                let message = format!("{action} up to {overrun} past {}", self.history.name(call, allocation));
                let help = "check the sizes, and the leading dimension, increment or stride that goes with it";
                (kind::OUT_OF_BOUNDS, message, Some(help.into()))
            }
            None => {
                let kind = if is_freed { kind::USE_AFTER_FREE } else { kind::OUT_OF_BOUNDS };
                (kind, format!("{action} {}", self.history.describe(call, start, 1)), None)
            }
        };
        let mut finding = Finding { help, ..finding(call, kind, message, access) };
        finding.notes.push("the call was not computed, so its results keep their old values".into());
        self.findings.add(finding);
    }

    /// Returns whether it has found an error.
    fn check_initialized(&mut self, call: Call, access: &LibraryAccess) -> bool {
        let region = access.footprint.into();
        let Some(address) = uninit::first_unwritten(region, &self.shadows, &self.carried, &mut self.findings) else {
            return false;
        };
        let place = self.history.describe(call, address, 1);
        let message = format!("{} reads uninitialised memory in `{}`, {place}", call.api, access.operand);
        let help = match access.operand {
            "C" | "y" => "a result is read too unless beta is 0: fill it first, or pass a beta of 0",
            _ => "fill it first, or check its sizes and its leading dimension, increment or stride",
        };
        self.findings.add(Finding { help: Some(help.into()), ..finding(call, kind::UNINIT_GLOBAL, message, access) });
        true
    }
}
