//! Launches and copies that may run at once, because no stream or event orders them.

use super::clocks::Published;
use super::detector::StartingClusters;
use super::report::{STREAM_HELP, launch_locations};
use super::sites::{MemorySite, Sites, SitesByProgram};
use super::stamp::{LAST_LAUNCH, LAUNCH_SHIFT, Layout, WRITE};
use super::unstamped::{LATE_STREAM, STRAY_STORE};
use crate::calls::host_locations;
use crate::scene::access_noun;
use crate::shadow::{Shadow, Shadows};
use crate::{Findings, History};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use warpsight_engine::{DEVICE_ADDRESSES, Extent, Launch, Program, Targets, Touched};
use warpsight_report::{Finding, Gap, Severity, kind};
use warpsight_runtime::{Call, HostStack, Order, Region};
use warpsight_sass::isa::Space;

/// Older copies that the host has still not waited for are forgotten.
const MOST_PENDING_TRANSFERS: usize = 1024;

const STAGED_HELP: &str = "a copy from pageable memory may return before its data lands, and a non-blocking stream does \
                           not wait for it: copy on that stream, or call cudaDeviceSynchronize after the copy";

#[derive(Default)]
pub struct StreamWork {
    launches: VecDeque<Arc<Record>>,
    transfers: VecDeque<Transfer>,
    pub(super) sites: SitesByProgram,
    last_number: u64,
    /// How often the numbers have started again.
    era: u64,
}

/// What it takes to read a launch's stamps.
#[derive(Clone)]
pub struct Record {
    pub number: u64,
    /// `None` if the grid is too large to stamp.
    pub layout: Option<Layout>,
    /// The memory sites, by the number that stamps give them.
    pub sites: Vec<MemorySite>,
    pub program: Arc<Program>,
    pub stack: HostStack,
    pub order: Order,
    pub published: Arc<Published>,
    era: u64,
    /// These two are known once it has run.
    touched: OnceLock<Arc<Touched>>,
    pub(super) unstamped: OnceLock<Arc<[(usize, Extent)]>>,
}

/// What the detectors of one launch share.
pub struct LaunchRaces {
    pub record: Arc<Record>,
    /// Reads of any other allocation need no stamps.
    targets: Targets,
    pub has_polls: bool,
    pub site_numbers: Vec<u32>,
    pub has_fences: bool,
    /// Accesses that may read a flag need a look after they are made.
    pub watches_flags: bool,
    pub shared_cell_shift: u32,
    pub kernel: Arc<Sites>,
    pub starting_clusters: StartingClusters,
    /// The overlapping launches that have released flags.
    pub publishers: Vec<Arc<Record>>,
    /// By number. Empty if there are none.
    overlapping: Vec<Option<Arc<Record>>>,
    pub transfers: Vec<Transfer>,
}

impl std::ops::Deref for LaunchRaces {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl LaunchRaces {
    pub fn stamps_reads_of(&self, shadow: &Shadow) -> bool {
        self.targets.include(shadow.range.start, &shadow.kind)
    }

    #[inline(always)]
    pub fn overlapping(&self, number: u64) -> Option<&Record> {
        self.overlapping.get(number as usize)?.as_deref()
    }

    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        self.overlapping.is_empty()
    }

    #[inline(always)]
    pub fn overlaps(&self, number: u64) -> bool {
        self.overlapping(number).is_some()
    }
}

#[derive(Clone)]
pub struct Transfer {
    to: Region,
    from: Option<Region>,
    pub order: Order,
    pub stack: HostStack,
    pub api: Arc<str>,
}

impl Transfer {
    pub fn new(call: Call, to: Region, from: Option<Region>, order: &Order) -> Self {
        Transfer { to, from, order: order.clone(), stack: call.stack.clone(), api: call.api.into() }
    }

    /// The regions in which it conflicts with a write, or with a read. Pageable host memory is used up within the call.
    pub fn conflicting(&self, with_write: bool) -> impl Iterator<Item = Region> {
        [self.to]
            .into_iter()
            .chain(self.from.filter(|_| with_write))
            .filter(|region| DEVICE_ADDRESSES.contains(&region.start))
    }

    /// A plain `cudaMemcpy` to the device has nearly always landed when later work starts, though it need not have.
    pub fn severity_and_help(&self) -> (Severity, &'static str) {
        let is_staged =
            self.from.is_some_and(|from| !DEVICE_ADDRESSES.contains(&from.start)) && !self.api.contains("Async");
        if is_staged { (Severity::Warning, STAGED_HELP) } else { (Severity::Error, STREAM_HELP) }
    }

    fn extents(&self) -> impl Iterator<Item = Extent> {
        let extent = |(region, writes): (Region, bool)| Extent {
            range: region.start..region.start + region.span(),
            reads: !writes,
            writes,
        };
        self.sides().map(extent)
    }

    /// Its regions, and whether it writes them.
    fn sides(&self) -> impl Iterator<Item = (Region, bool)> {
        self.conflicting(true).map(|region| (region, region == self.to))
    }
}

impl Record {
    /// Whether no later launch can have replaced any of them.
    fn has_its_stamps(&self, shadows: &Shadows) -> bool {
        let is_ours = |shadow: &Shadow| shadow.stamped_by.load(Relaxed) == self.number;
        let unstamped = self.unstamped.get().map_or(0, |all| all.len());
        let all = self.touched.get().into_iter().flat_map(|touched| touched.by_site());
        all.filter(|(_, extent)| !shadows.holding(extent.range.start).is_some_and(is_ours)).count() <= unstamped
    }
}

impl LaunchRaces {
    /// Notes what the launch touched, and says where its stamps were not enough.
    pub fn end(&self, call: Call, touched: &Arc<Touched>, has_raced: bool, shadows: &Shadows, findings: &mut Findings) {
        let mut unstamped = Vec::new();
        for (site, extent) in touched.by_site() {
            match shadows.holding(extent.range.start) {
                Some(shadow) if extent.writes || self.stamps_reads_of(shadow) => {
                    shadow.stamped_by.store(self.number, Relaxed)
                }
                Some(_) => unstamped.push((site, extent.clone())),
                None => {}
            }
        }
        self.touched.get_or_init(|| touched.clone());
        self.unstamped.get_or_init(|| unstamped.into());
        let extents = touched.joined();
        if touched.by_site().any(|(_, extent)| extent.writes && self.may_conflict_unseen(extent)) {
            findings.add_gap(self.gap(call, STRAY_STORE));
        }
        // What a launch that started early does after its wait is not told apart here.
        let is_unordered = |other: &&Arc<Record>| self.order.prerequisite != Some(other.order.serial);
        for other in self.overlapping.iter().flatten().filter(is_unordered).filter(|_| !has_raced) {
            if extents.iter().any(|extent| other.may_conflict_unseen(extent)) {
                findings.add_gap(other.gap(call, LATE_STREAM));
            }
        }
    }
}

fn common_address(a: Region, b: Region) -> Option<u64> {
    let starts_within = |a: Region, b: Region| a.rows().map(|row| row.start).find(|&start| b.contains(start));
    (a.start < b.start + b.span() && b.start < a.start + a.span())
        .then(|| starts_within(a, b).or_else(|| starts_within(b, a)))?
}

impl StreamWork {
    fn retire(&mut self) {
        while self.launches.pop_front_if(|launch| launch.order.is_awaited()).is_some() {}
        while self.transfers.pop_front_if(|transfer| transfer.order.is_awaited()).is_some() {}
    }

    /// For work that may be ordered before all that follows, by ways that we can't see.
    pub fn forget(&mut self, may_be_done: impl Fn(&Order) -> bool) {
        self.launches.retain(|launch| !may_be_done(&launch.order));
        self.transfers.retain(|transfer| !may_be_done(&transfer.order));
    }

    /// Whether the launch with this order `writes` or reads a word, if its stamps can tell.
    pub fn has_touched(&self, order: &Order, address: u64, writes: bool, shadows: &Shadows) -> Option<bool> {
        let shadow = shadows.holding(address).filter(|shadow| shadow.has_stamps())?;
        let stamps = shadow.stamps().of_word((address - shadow.range.start) as usize / 4);
        let unfinished =
            |stamp: u64| self.launch_numbered(stamp >> LAUNCH_SHIFT).is_some_and(|launch| !launch.order.is_awaited());
        let byte = 1 << (address % 4);
        if stamps.into_iter().any(|stamp| unfinished(stamp) && stamp & byte != 0 && (!writes || stamp & WRITE != 0)) {
            return Some(true);
        }
        let launch =
            self.launches.iter().rfind(|launch| launch.order.serial == order.serial && launch.layout.is_some())?;
        let is_unstamped = launch.unstamped.get()?.iter().any(|(_, extent)| extent.range.contains(&address));
        (!is_unstamped).then_some(false)
    }

    fn overlapping(&self, order: &Order) -> Vec<Option<Arc<Record>>> {
        let mut by_number = Vec::new();
        for launch in
            self.launches.iter().take_while(|_| !order.is_alone()).filter(|launch| order.may_overlap(&launch.order))
        {
            by_number.resize(by_number.len().max(launch.number as usize + 1), None);
            by_number[launch.number as usize] = Some(launch.clone());
        }
        by_number
    }

    /// As [`StreamWork::overlapping`], with their stamps made ready to be checked against.
    fn meet_overlapping(&self, order: &Order, shadows: &Shadows) -> Vec<Option<Arc<Record>>> {
        let launches = self.overlapping(order);
        let matters = |number: u64| launches.get(number as usize).is_some_and(Option::is_some);
        launches.iter().flatten().for_each(|launch| launch.stamp_ends(shadows, matters));
        launches
    }

    fn overlapping_transfers<'a>(&'a self, order: &'a Order) -> impl Iterator<Item = &'a Transfer> {
        self.transfers.iter().take_while(|_| !order.is_alone()).filter(|transfer| order.may_overlap(&transfer.order))
    }

    pub fn launch_numbered(&self, number: u64) -> Option<&Record> {
        self.launches.iter().map(|launch| &**launch).rfind(|launch| launch.number == number)
    }

    pub fn launched_last(&self) -> Option<&Record> {
        self.launches.back().map(|launch| &**launch)
    }

    pub fn transfer_numbered(&self, serial: u64) -> Option<&Transfer> {
        self.transfers.iter().find(|transfer| transfer.order.serial == serial)
    }

    pub fn launch(
        &mut self,
        call: Call,
        program: &Arc<Program>,
        launch: &Launch,
        order: &Order,
        shadows: &mut Shadows,
        findings: &mut Findings,
    ) -> LaunchRaces {
        self.retire();
        if self.last_number == LAST_LAUNCH {
            (self.last_number, self.launches) = Default::default();
            self.era += 1;
            shadows.forget_stamps();
        }
        self.last_number += 1;

        let kernel = self.sites.get(program);
        let layout = Layout::new(launch.grid.count(), kernel.memory.len());
        if layout.is_none() {
            let message = "the grid has too many blocks for its global accesses to be checked for races".into();
            findings.add_gap(Gap {
                message,
                kernel: Some(program.kernel.name.clone()),
                locations: host_locations(call, call.stack, ""),
            });
        }
        let record = Arc::new(Record {
            number: self.last_number,
            layout,
            sites: kernel.memory.clone(),
            program: program.clone(),
            stack: call.stack.clone(),
            order: order.clone(),
            published: Arc::default(),
            era: self.era,
            touched: OnceLock::new(),
            unstamped: OnceLock::new(),
        });
        let overlapping = self.meet_overlapping(order, shadows);
        let publishers: Vec<_> =
            overlapping.iter().flatten().filter(|other| other.published.has_flags()).cloned().collect();
        let races = LaunchRaces {
            record: record.clone(),
            targets: if order.is_exclusive { launch.targets() } else { Targets::Any },
            has_polls: kernel.has_polls,
            site_numbers: kernel.numbers.clone(),
            has_fences: kernel.has_fences,
            watches_flags: kernel.has_fences
                || kernel.has_volatile_data
                || kernel.has_polled_barriers
                || !publishers.is_empty(),
            shared_cell_shift: kernel.shared_cell_shift,
            kernel,
            starting_clusters: StartingClusters::default(),
            publishers,
            overlapping,
            transfers: self.overlapping_transfers(order).cloned().collect(),
        };
        self.launches.push_back(record);
        races
    }

    /// Whether a launch that has run can stand for a new one, as far as the check for races between streams goes.
    pub fn can_repeat(&self, record: &Record, order: &Order, shadows: &Shadows) -> bool {
        if record.era != self.era || order.is_exclusive {
            return record.era == self.era;
        }
        let ours = record.touched.get().map(|touched| touched.joined()).unwrap_or_default();
        let conflicts = |theirs: &Extent| ours.iter().any(|extent| extent.conflicts_with(theirs));
        let launches = self.overlapping(order);
        let mut theirs =
            launches.iter().flatten().filter_map(|launch| launch.touched.get()).flat_map(|it| it.by_site());
        record.unstamped.get().is_some_and(|unstamped| unstamped.is_empty())
            && record.has_its_stamps(shadows)
            && !theirs.any(|(_, extent)| conflicts(extent))
            && !self.overlapping_transfers(order).flat_map(Transfer::extents).any(|extent| conflicts(&extent))
    }

    /// The stamps that the launch left now stand for the new one.
    pub fn repeat(&mut self, call: Call, record: &Record, order: &Order, shadows: &Shadows) {
        self.retire();
        let mut repeated = Record { stack: call.stack.clone(), order: order.clone(), ..record.clone() };
        if !record.has_its_stamps(shadows) {
            let all = record.touched.get().into_iter().flat_map(|touched| touched.by_site());
            repeated.unstamped = OnceLock::from(Arc::from_iter(all.map(|(site, extent)| (site, extent.clone()))));
        }
        // Whatever overlaps an earlier repeat on this stream overlaps this one too.
        self.launches.retain(|launch| (launch.number, launch.order.stream) != (record.number, order.stream));
        self.launches.push_back(Arc::new(repeated));
    }

    pub fn transfer(
        &mut self,
        call: Call,
        transfer: Transfer,
        shadows: &Shadows,
        history: &History,
        findings: &mut Findings,
    ) {
        self.retire();
        let launches = self.meet_overlapping(&transfer.order, shadows);
        let mut has_raced = false;
        for (region, writes) in transfer.sides() {
            let mut report = |other: &str, address, theirs: Vec<_>, kernel, (severity, help): (Severity, &str)| {
                has_raced = true;
                findings.add(Finding {
                    kind: kind::GLOBAL_RACE.into(),
                    severity,
                    kernel,
                    message: format!("{} races with {other} on another stream", transfer.api),
                    locations: [
                        host_locations(call, call.stack, if writes { "writes it" } else { "reads it" }),
                        theirs,
                    ]
                    .concat(),
                    notes: vec![format!("both touch the byte {}", history.describe(call, address, 1))],
                    help: Some(help.into()),
                    count: 1,
                    ..Finding::default()
                })
            };
            for earlier in self.overlapping_transfers(&transfer.order) {
                if let Some(address) = earlier.conflicting(writes).find_map(|theirs| common_address(region, theirs)) {
                    report(
                        &earlier.api,
                        address,
                        host_locations(call, &earlier.stack, "may still be running"),
                        None,
                        earlier.severity_and_help(),
                    );
                }
            }
            let Some(shadow) =
                shadows.holding(region.start).filter(|shadow| !launches.is_empty() && shadow.has_stamps())
            else {
                continue;
            };
            let whole_words =
                region.rows().flat_map(|row| shadow.words_of(&(row.start.next_multiple_of(4)..row.end & !3)));
            let mut stamps = whole_words.flat_map(|word| shadow.stamps().of_word(word).map(|stamp| (word, stamp)));
            let conflict = stamps.find_map(|(word, stamp)| {
                let launch = launches
                    .get((stamp >> LAUNCH_SHIFT) as usize)?
                    .as_ref()
                    .filter(|_| writes || stamp & WRITE != 0)?;
                let site = launch.sites[launch.layout?.site(stamp)];
                // A kernel may poll a flag for a copy to set.
                (stamp & WRITE != 0 || site.scope.is_none()).then_some((word, launch, site.site))
            });
            if let Some((word, launch, site)) = conflict {
                let name = &launch.program.kernel.name;
                let other = format!(
                    "a {} in `{}`",
                    access_noun(&launch.program.code.sites[site], Space::Global),
                    warpsight_sass::names::readable(name)
                );
                report(
                    &other,
                    shadow.range.start + 4 * word as u64,
                    launch_locations(call, launch, site),
                    Some(name.clone()),
                    (Severity::Error, STREAM_HELP),
                );
            }
        }
        for launch in launches.iter().flatten().filter(|_| !has_raced) {
            if transfer.extents().any(|extent| launch.may_conflict_unseen(&extent)) {
                findings.add_gap(launch.gap(call, LATE_STREAM));
            }
        }
        self.transfers.push_back(transfer);
        if self.transfers.len() > MOST_PENDING_TRANSFERS {
            self.transfers.pop_front();
        }
    }
}
