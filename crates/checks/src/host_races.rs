//! The host's touches of pinned, registered or managed memory that unfinished work uses, and of unfinished events.

use crate::calls::host_locations;
use crate::race::StreamWork;
use crate::scene::access_noun;
use crate::shadow::Shadows;
use crate::{Findings, History};
use warpsight_report::{Finding, Location, Severity, kind};
use warpsight_runtime::{Call, Watch};
use warpsight_sass::isa::Space;
use warpsight_sass::names;

pub struct Touch<'a> {
    pub address: u64,
    pub writes: bool,
    pub watch: &'a Watch,
}

impl Touch<'_> {
    /// `None` if a launch only touched bytes on both sides of this one, and no stamp says whether it touched this too.
    fn is_certain(&self, streams: &StreamWork, shadows: &Shadows) -> Option<bool> {
        let region = self.watch.region;
        let is_at_an_end = self.address == region.start || self.address + 1 == region.start + region.span();
        if self.watch.site.is_none() || is_at_an_end {
            return Some(true);
        }
        streams.has_touched(&self.watch.order, self.address, self.watch.writes, shadows)
    }
}

fn missing_wait(watch: &Watch) -> &'static str {
    if watch.order.is_on_legacy_stream {
        "wait for it first: call cudaDeviceSynchronize, or cudaStreamSynchronize on the default stream, before this line"
    } else {
        "wait for it first: call cudaStreamSynchronize on its stream, or cudaEventSynchronize on a later event, before this line"
    }
}

pub fn report(
    call: Call,
    touch: Touch,
    streams: &StreamWork,
    shadows: &Shadows,
    history: &History,
    findings: &mut Findings,
) {
    let severity = match touch.is_certain(streams, shadows) {
        Some(true) => Severity::Error,
        Some(false) => return,
        None => Severity::Warning,
    };
    let Touch { address, writes, watch } = touch;
    let ours = if writes { "writes" } else { "reads" };
    let theirs = if watch.writes { "writing" } else { "reading" };
    let mut locations = host_locations(call, call.stack, &format!("the host {ours} it"));
    let mut notes = vec![format!("the host's first such access is {}", history.describe(call, address, 1))];
    let work = match &watch.site {
        None => watch.origin.api.clone(),
        Some((program, site)) => {
            let site = &program.code.sites[*site];
            let label = format!("this {} may not be done yet", access_noun(site, Space::Global));
            locations.extend(site.line().map(|at| Location::new(&at.file, at.line, label)));
            format!("`{}`", names::readable(&program.kernel.name))
        }
    };
    locations.extend(host_locations(call, &watch.origin.stack, "nothing has waited for this").into_iter().take(1));
    if severity == Severity::Warning {
        notes.push(
            "the kernel touches bytes on both sides of that one, and it is not known whether it touches that too"
                .into(),
        );
    }
    findings.add(Finding {
        kind: kind::HOST_RACE.into(),
        severity,
        kernel: watch.site.as_ref().map(|(program, _)| program.kernel.name.clone()),
        message: format!("the host {ours} memory that {work} may still be {theirs}"),
        locations,
        notes,
        help: Some(missing_wait(watch).into()),
        count: 1,
        ..Finding::default()
    });
}

pub fn report_early_time(call: Call, findings: &mut Findings) {
    findings.add(Finding {
        kind: kind::HOST_RACE.into(),
        severity: Severity::Warning,
        message: format!("{} reads an event that nothing has waited for", call.api),
        locations: host_locations(call, call.stack, ""),
        notes: vec![
            "until the GPU reaches the event, the call returns cudaErrorNotReady and leaves the time unset".into(),
        ],
        help: Some("call cudaEventSynchronize on the later event first".into()),
        count: 1,
        ..Finding::default()
    });
}
