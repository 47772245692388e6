//! Races as findings: one for each group of lines that race on one variable.

use super::sites::is_unsafe_fallback;
use super::streams::Record;
use super::volatile::Role;
use super::{Cause, Example, Found, Other, Pair, Signals, StreamWork};
use crate::calls::host_locations;
use crate::scene::access_noun;
use crate::{Findings, Scene};
use warpsight_engine::AllocationKind;
use warpsight_lanes::LANES;
use warpsight_report::{Finding, Location, RaceCause, Racer, Severity, kind};
use warpsight_runtime::Call;
use warpsight_sass::isa::Space;
use warpsight_sass::names;
use warpsight_source::Sources;

pub const STREAM_HELP: &str = "put both on one stream, or order them with cudaEventRecord and cudaStreamWaitEvent";

const ELSEWHERE: &str = " on another stream";

pub fn launch_locations(call: Call, launch: &Record, site: usize) -> Vec<Location> {
    let site = &launch.program.code.sites[site];
    let access = site.line().map(|at| {
        Location::new(&at.file, at.line, format!("this {} may not be done yet", access_noun(site, Space::Global)))
    });
    access.into_iter().chain(host_locations(call, &launch.stack, "its launch").into_iter().take(1)).collect()
}

/// A race within the launch.
#[derive(Clone, Copy)]
struct Race {
    pair: Pair,
    other: usize,
    example: Example,
    /// One side is a `volatile` update.
    loses_updates: bool,
}

impl Race {
    fn severity(&self) -> Severity {
        match self.pair {
            Pair { harmless: true, .. } if !self.loses_updates => Severity::Note,
            Pair { is_volatile: true, .. } | Pair { cause: Cause::UnfencedLock, .. } => Severity::Warning,
            _ => Severity::Error,
        }
    }

    /// Whether it is only how threads signal, to each other or to the host.
    fn is_signal(&self, scene: &Scene, signals: &Signals) -> bool {
        let address = self.example.address;
        if self.pair.shared {
            // Within a block, the driver's reserve is the business of cooperative groups.
            let is_reserved = scene.launch.reserved_range().contains(&(address as u32));
            return signals.barriers.contains(address) || is_reserved && self.pair.cause != Cause::BetweenPeers;
        }
        let is_pinned = scene.launch.memory.holding(address, 1).is_some_and(|it| it.kind == AllocationKind::Pinned);
        let is_flag = signals.flags.contains(address) || is_pinned && !self.loses_updates;
        self.pair.is_volatile && (is_flag || self.severity() == Severity::Note)
    }
}

pub fn report(
    scene: &Scene,
    found: Found,
    signals: &Signals,
    streams: &StreamWork,
    sources: &mut Sources,
    findings: &mut Findings,
) {
    let mut races = Vec::new();
    for (pair, (example, count)) in found.0 {
        let Other::Site(other) = pair.other else {
            findings.add(Finding { count, ..between_streams(scene, pair, example, streams) });
            continue;
        };
        let is_update = |site| streams.sites.role(scene.launch.program, site) == Some(Role::Update);
        let loses_updates = pair.is_volatile && (is_update(pair.site) || is_update(other));
        races.push((Race { pair, other, example, loses_updates }, count));
    }
    races.retain(|(race, _)| !race.is_signal(scene, signals));
    races.sort_by_key(|(race, _)| race.severity());

    let mut groups: Vec<((Severity, bool, u64), Finding)> = Vec::new();
    for (race, count) in races {
        let Race { pair, example, .. } = race;
        let finding = Finding { count, ..within_launch(scene, race, sources) };
        let variable = match pair.shared {
            true => scene.launch.program.shared_variable_at(example.address as u32).map(|it| it.start.into()),
            false => None,
        };
        let key = (finding.severity, pair.shared, variable.unwrap_or(0));
        let has = |finding: &Finding, at: &Location| {
            finding.locations.iter().any(|it| (&it.file, it.line) == (&at.file, at.line))
        };
        // On a line that has a graver race, this one is no news.
        if groups.iter().any(|(graver, group)| graver.0 < key.0 && finding.locations.iter().any(|at| has(group, at))) {
            continue;
        }
        match groups
            .iter_mut()
            .find(|(its_key, group)| *its_key == key && finding.locations.iter().any(|at| has(group, at)))
        {
            Some((_, group)) => {
                group.count += count;
                let more: Vec<_> = finding.locations.into_iter().filter(|at| !has(group, at)).collect();
                group.locations.extend(more);
            }
            None => groups.push((key, finding)),
        }
    }
    groups.into_iter().for_each(|(_, finding)| findings.add(finding));
}

fn within_launch(scene: &Scene, race: Race, sources: &mut Sources) -> Finding {
    let Race { pair, other, example: Example { address, threads }, loses_updates } = race;
    let harmless = race.severity() == Severity::Note;
    let (sites, space) = ([pair.site, other], if pair.shared { Space::Shared } else { Space::Global });
    let [nouns, names] = [
        sites.map(|site| access_noun(scene.site(site), space).to_owned()),
        threads.map(|(block, thread)| scene.thread(block, thread)),
    ];
    let ops = sites.map(|site| scene.site(site).instruction.op.access(Some(space)));
    let bytes = ops.iter().flatten().map(|op| u64::from(op.bytes)).min().unwrap_or(4);
    let writer = if ops[0].is_some_and(|op| op.writes()) { pair.site } else { other };
    let written = super::element::written_variable(scene, writer, space, sources);
    let (mut variable, mut element) =
        super::element::describe(scene, writer, written, (pair.shared, address, bytes), sources);
    // The message is about the first site's line, which may reach the memory through another pointer.
    if let Some(name) = variable.as_ref().filter(|name| super::element::line_lacks(scene, pair.site, name, sources)) {
        if pair.shared {
            element += &format!("; the {} reaches `{name}` by another name", nouns[0]);
        } else {
            variable = None;
        }
    }
    let variable =
        variable.map_or(if pair.shared { "shared memory" } else { "global memory" }.into(), |name| format!("`{name}`"));

    let [(block, thread), (other_block, other_thread)] = threads;
    let same_warp = block == other_block && thread as usize / LANES == other_thread as usize / LANES;
    let same_line = scene.site(pair.site).line() == scene.site(other).line();
    let both_atomic = ops.iter().flatten().all(|op| op.is_atomic());
    let is_no_atomic = sites.iter().any(|&site| is_unsafe_fallback(scene.site(site)));
    let help = match pair.cause {
        _ if harmless => "every store has the same value, so the result does not vary; one thread could do it alone",
        _ if is_no_atomic => {
            "in another block's shared memory, the only 64-bit integer atomics are sums and swaps: loop on atomicCAS"
        }
        Cause::UnawaitedRead => {
            "wait for it first, with wgmma.wait_group or cp.async.bulk.wait_group.read; other threads need a barrier after that"
        }
        Cause::NoProxyFence => {
            "after the write, and before the barrier, call fence.proxy.async (cuda::ptx::fence_proxy_async)"
        }
        Cause::ReadOnly => "read it with a plain load: no __ldg, and no `const` with `__restrict__`",
        Cause::BetweenPeers => "put the cluster's barrier between the two, with cluster.sync()",
        Cause::StaleUnderLock | Cause::UnfencedLock if block == other_block => {
            "call __threadfence_block() after taking the lock, as well as before giving it back"
        }
        Cause::StaleUnderLock | Cause::UnfencedLock => {
            "call __threadfence() after taking the lock, as well as before giving it back"
        }
        _ if loses_updates => "`volatile` does not make an update atomic: use an atomic, or a lock with fences",
        _ if pair.is_volatile => {
            "`volatile` orders nothing: use a barrier, or a lock or a flag with fences that reach both threads"
        }
        Cause::UnawaitedCopy => {
            "wait for the copy first, with __pipeline_wait_prior or on its barrier; other threads need a barrier after that"
        }
        Cause::OthersCopy => "put a barrier after the wait, where all threads of the block reach it",
        _ if both_atomic => "these atomics are only for one block: use those without `_block`",
        _ if same_line && nouns[0] == nouns[1] => {
            "give each thread an element of its own, or combine the values with an atomic"
        }
        _ if same_line && block != other_block => {
            "no barrier orders different blocks: make the update atomic, or write to a second buffer"
        }
        _ if block != other_block => {
            "no barrier orders different blocks: end the kernel between the two, or fence the write and signal it with an atomic"
        }
        _ if same_line => {
            "make the update atomic if threads share an element; otherwise read, wait at a barrier, and then write"
        }
        _ if same_warp => {
            "put a barrier between the two: lanes of a warp do not run in lockstep, and `volatile` does not make them"
        }
        _ => "put a barrier between the two, where all threads of the block reach it",
    };
    let label = |side: usize| format!("{} by {}", nouns[side], names[side]);
    let mut locations = if same_line {
        scene.locations(pair.site, format!("{}, and {}", label(0), label(1)))
    } else {
        [scene.locations(pair.site, label(0)), scene.locations(other, label(1))].concat()
    };
    locations.sort_by_key(|at| at.label == crate::scene::CALLER);
    let message = match pair.cause {
        _ if harmless => format!("several threads store the same value in {variable}"),
        Cause::UnawaitedCopy => format!("{variable} is used while a copy into it is on its way"),
        Cause::OthersCopy => format!("{variable} is used while another thread's copy into it is on its way"),
        Cause::UnawaitedRead => format!("{variable} is written while a wgmma or a bulk copy may still be reading it"),
        Cause::NoProxyFence => format!("a wgmma or a bulk copy reads {variable} with no proxy fence after its write"),
        Cause::ReadOnly => format!("{variable} is read through the read-only cache, though this launch writes it"),
        Cause::StaleUnderLock | Cause::UnfencedLock => {
            format!("{variable} is used under a lock, with no fence of enough scope after the lock is taken")
        }
        _ if loses_updates => {
            format!("an update of the volatile {variable} races with another thread's, so one can be lost")
        }
        Cause::BetweenPeers | Cause::Unordered => {
            format!("a {} of {variable} races with another thread's {}", nouns[0], nouns[1])
                .replace("a atomic", "an atomic")
        }
    };
    let cause = match pair.cause {
        _ if is_no_atomic => RaceCause::BeyondBarriers,
        Cause::UnawaitedCopy => RaceCause::UnawaitedCopy,
        Cause::OthersCopy => RaceCause::CopyAwaitedByAnotherThread,
        Cause::UnawaitedRead | Cause::NoProxyFence | Cause::ReadOnly | Cause::BetweenPeers | Cause::StaleUnderLock => {
            RaceCause::BeyondBarriers
        }
        Cause::Unordered if pair.is_volatile => RaceCause::UnorderedVolatile,
        Cause::Unordered if same_warp && !same_line => RaceCause::UnorderedInWarp,
        Cause::Unordered | Cause::UnfencedLock => RaceCause::Unordered,
    };
    let why = match cause {
        RaceCause::BeyondBarriers => Some("__syncthreads does not order these two accesses"),
        RaceCause::UnawaitedCopy => Some("the copy is asynchronous, and nothing has waited for it yet"),
        RaceCause::CopyAwaitedByAnotherThread => Some("a thread's wait covers only the copies that it started itself"),
        _ => None,
    };
    Finding {
        severity: race.severity(),
        locations,
        notes: [element].into_iter().chain(why.map(String::from)).collect(),
        cause: Some(cause),
        racers: [0, 1].map(|it| Racer { thread: names[it].clone(), at: scene.location(sites[it], &nouns[it]) }).into(),
        help: Some(help.into()),
        ..scene.finding(if pair.shared { kind::SHARED_RACE } else { kind::GLOBAL_RACE }, message)
    }
}

fn between_streams(
    scene: &Scene,
    pair: Pair,
    Example { address, threads: [(block, thread), _] }: Example,
    streams: &StreamWork,
) -> Finding {
    let (other, theirs) = match pair.other {
        Other::Launch { number, site } => streams.launch_numbered(number).map(|launch| {
            (format!("`{}`", names::readable(&launch.program.kernel.name)), launch_locations(scene.call, launch, site))
        }),
        Other::Transfer { serial } => streams
            .transfer_numbered(serial)
            .map(|it| (it.api.to_string(), host_locations(scene.call, &it.stack, "may still be running"))),
        Other::Site(_) => None,
    }
    .unwrap_or_default();
    let is_prerequisite = |number| {
        let serial = streams.launch_numbered(number).map(|launch| launch.order.serial);
        serial.is_some() && streams.launched_last().is_some_and(|launch| launch.order.prerequisite == serial)
    };
    let ((severity, help), place) = match pair.other {
        Other::Transfer { serial } if let Some(transfer) = streams.transfer_numbered(serial) => {
            (streams.verdict_on(&transfer.order, transfer.severity_and_help()), ELSEWHERE)
        }
        Other::Launch { number, .. } if is_prerequisite(number) => (
            (Severity::Error, "call cudaGridDependencySynchronize() before this access"),
            ", which it may start ahead of",
        ),
        Other::Launch { number, .. } if let Some(launch) = streams.launch_numbered(number) => {
            (streams.verdict_on(&launch.order, (Severity::Error, STREAM_HELP)), ELSEWHERE)
        }
        _ => ((Severity::Error, STREAM_HELP), ELSEWHERE),
    };
    let noun = access_noun(scene.site(pair.site), Space::Global);
    let ours = scene.location(pair.site, format!("{noun} by {}", scene.thread(block, thread)));
    let launched = host_locations(scene.call, scene.call.stack, "this kernel's launch").into_iter().take(1);
    Finding {
        severity: if pair.harmless { Severity::Note } else { severity },
        locations: ours.into_iter().chain(theirs).chain(launched).collect(),
        notes: vec![
            format!("both touch the byte {}", scene.history.describe(scene.call, address, 1)),
            "nothing makes either of the two wait for the other".into(),
        ],
        cause: Some(RaceCause::BetweenStreams),
        help: Some(help.into()),
        ..scene.finding(kind::GLOBAL_RACE, format!("this kernel's {noun} races with {other}{place}"))
    }
}
