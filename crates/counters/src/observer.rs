//! Counts while a block runs. A run of instructions costs two updates, and a repeated lane pattern one.

use crate::samples::Sample;
use crate::{Caused, Counts, SPACES, Traffic, older};
use std::ops::Range;
use warpsight_engine::{Access, At, ByPattern, Launch, Observer, Pattern, WarpView};
use warpsight_gpu::rules::{KEPLER_ROW_BYTES, Rules};
use warpsight_gpu::sectors::{self, LINE_BYTES};
use warpsight_gpu::{Cost, banks};
use warpsight_lanes::{ALL, LANES, Mask};
use warpsight_sass::isa::{Route, Space};

/// In a sampled block, each instruction's first requests are kept.
const SAMPLED_REQUESTS: u32 = 96;

pub struct Counters {
    /// Each figure's change from the site before: executions, active lanes, diverged executions, waiting lanes.
    steps: Vec<[u64; 4]>,
    /// The same for executions by all 32 lanes, which are not in `steps`.
    full_steps: Vec<u64>,
    /// The same for lanes that are predicated off: all, and those beside a lane that is not.
    off_steps: Vec<[u64; 2]>,
    repeats: Vec<Repeats>,
    sites: Vec<Site>,
    /// For each warp, the splits whose sides have not met again, oldest first.
    partings: Vec<Vec<Parting>>,
    block: u64,
    sampled_blocks: [u64; 2],
    rules: Rules,
    /// A shared access's cost depends on where it starts within a unit of this size.
    shared_unit: u32,
}

/// Requests that cost what a site's last did, and of which no sample is wanted.
#[derive(Clone, Copy, Default)]
struct Repeats {
    /// Their pattern's version, or 0 if there are to be none.
    version: u64,
    /// A bit for each alignment at which it is known to cost that.
    alignments: [u64; 4],
    count: u64,
}

#[derive(Clone, Copy)]
struct Parting {
    site: usize,
    lanes: Mask,
}

#[derive(Clone, Default)]
struct Site {
    caused: Caused,
    divergent: u64,
    memory: Option<Box<MemorySite>>,
}

#[derive(Clone, Default)]
struct MemorySite {
    /// The pattern's version, its space and its alignment, when the cost was last worked out.
    key: (u64, usize, u32),
    price: Price,
    prices: [ByPattern<Price>; SPACES.len()],
    /// Requests at that cost which are not yet in `traffic`.
    repeats: u64,
    /// The block last seen here, and how many more of its requests to keep.
    sampling: (u64, u32),
    traffic: [Traffic; SPACES.len()],
}

/// Of one request.
#[derive(Clone, Copy, Default, PartialEq)]
struct Price {
    cost: Cost,
    tags: u32,
    bytes: u32,
    older: older::Figures,
}

impl Price {
    #[inline(never)]
    fn of(access: &Access, rules: Rules) -> Price {
        let mask = access.pattern.mask;
        let (cost, older) =
            if rules == Rules::Volta { (access.cost(), older::Figures::default()) } else { older::cost(rules, access) };
        let is_global = access.space == Space::Global;
        let tags = if is_global { sectors::units(&access.addresses(LINE_BYTES), mask, LINE_BYTES) } else { 0 };
        Price { cost, tags, bytes: mask.count_ones() * u32::from(access.op.bytes), older }
    }
}

impl Counters {
    /// One that is most likely inside the grid along every axis. Its lane patterns are kept, as are the first block's.
    pub fn inner_block(launch: &Launch) -> u64 {
        launch.grid.index(launch.grid.0.map(|size| size / 2))
    }

    pub fn new(launch: &Launch) -> Self {
        let sites = launch.program.code.sites.len();
        let sampled_blocks = [0, Counters::inner_block(launch)];
        Counters {
            steps: vec![[0; 4]; sites + 1],
            full_steps: vec![0; sites + 1],
            off_steps: vec![[0; 2]; sites + 1],
            repeats: vec![Repeats::default(); sites],
            sites: vec![Site::default(); sites],
            partings: vec![Vec::new(); launch.warps_per_block()],
            block: 0,
            sampled_blocks,
            rules: launch.rules,
            shared_unit: if matches!(launch.rules, Rules::Kepler { .. }) {
                KEPLER_ROW_BYTES
            } else {
                banks::BANK_BYTES
            },
        }
    }

    /// Charges each waiting lane to the latest split that it had in common with the active ones.
    #[inline(always)]
    fn blame_partings(&mut self, warp: usize, sites: &Range<usize>, active: Mask, live: Mask) {
        let partings = &mut self.partings[warp];
        // The run that ends in a split is told after that split.
        let newest = partings.pop_if(|last| last.site + 1 == sites.end && last.lanes == active);
        partings.retain(|parting| parting.lanes & live & !active != 0);
        let (mut unexplained, mut last_site) = (live & !active, usize::MAX);
        for parting in partings.iter().rev().filter(|parting| parting.lanes & active != 0) {
            let waiting = unexplained & parting.lanes;
            let caused = &mut self.sites[parting.site].caused;
            caused.waiting += u64::from(waiting.count_ones()) * sites.len() as u64;
            caused.instructions += if waiting != 0 && parting.site != last_site { sites.len() as u64 } else { 0 };
            (unexplained, last_site) = (unexplained & !waiting, parting.site);
        }
        // A loop that sheds lanes one by one needs only its first split.
        let repeats =
            |new: &Parting| partings.last().is_some_and(|last| last.site == new.site && new.lanes & !last.lanes == 0);
        let newest = newest.filter(|new| !repeats(new));
        partings.extend(newest);
    }

    pub(crate) fn add_to(self, counts: &mut Counts) {
        let (mut level, mut full, mut off) = ([0u64; 4], 0u64, [0u64; 2]);
        for (index, (total, site)) in counts.sites.iter_mut().zip(self.sites).enumerate() {
            shift(&mut level, self.steps[index], u64::wrapping_add);
            shift(&mut off, self.off_steps[index], u64::wrapping_add);
            full = full.wrapping_add(self.full_steps[index]);
            total.executed += level[0] + full;
            total.active += level[1] + full * LANES as u64;
            total.executed_diverged += level[2];
            total.waiting += level[3];
            total.predicated_off += off[0];
            total.partly_predicated += off[1];
            total.divergent += site.divergent;
            total.caused.add(site.caused);
            let Some(mut memory) = site.memory else { continue };
            memory.repeats += self.repeats[index].count;
            memory.flush();
            for (space, traffic) in memory.traffic.into_iter().enumerate() {
                total.traffic_in(space).add(&traffic);
                total.traffic_in(space).samples.gather(traffic.samples);
            }
        }
    }
}

#[inline(always)]
fn shift<const N: usize>(figures: &mut [u64; N], by: [u64; N], change: impl Fn(u64, u64) -> u64) {
    figures.iter_mut().zip(by).for_each(|(figure, by)| *figure = change(*figure, by));
}

impl MemorySite {
    #[inline(always)]
    fn flush(&mut self) {
        let (traffic, repeats) = (&mut self.traffic[self.key.1], std::mem::take(&mut self.repeats));
        traffic.requests += repeats;
        traffic.actual += repeats * u64::from(self.price.cost.actual);
        traffic.ideal += repeats * u64::from(self.price.cost.ideal);
        traffic.tags += repeats * u64::from(self.price.tags);
        traffic.bytes += repeats * u64::from(self.price.bytes);
        traffic.older.add(self.price.older, repeats);
    }

    /// Keeps the request if its block is sampled, or if it is the first to waste anything.
    #[inline(never)]
    fn sample(&mut self, access: &Access, block: u64, sampled: bool) {
        if self.sampling.0 != block + 1 {
            self.sampling = (block + 1, if sampled { SAMPLED_REQUESTS } else { 0 });
        }
        let samples = &mut self.traffic[self.key.1].samples;
        if self.price.cost.actual > self.price.cost.ideal && samples.wants_costly(block) {
            samples.first_costly = Some(Sample::new(access, block, self.price.cost));
        }
        if self.sampling.1 > 0 {
            self.sampling.1 -= 1;
            samples.taken.push(Sample::new(access, block, self.price.cost));
        }
    }
}

impl Observer for Counters {
    const COUNTS_REPEATS: bool = true;

    fn block_started(&mut self, block: u64) {
        if std::mem::replace(&mut self.block, block) > block || self.sampled_blocks.contains(&block) {
            self.repeats.iter_mut().for_each(|repeats| repeats.version = 0);
        }
        self.partings.iter_mut().for_each(Vec::clear);
    }

    #[inline(always)]
    fn ran(&mut self, warp: usize, sites: Range<usize>, active: Mask, live: Mask) {
        if !self.partings[warp].is_empty() {
            self.blame_partings(warp, &sites, active, live);
        }
        if active == ALL {
            self.full_steps[sites.start] = self.full_steps[sites.start].wrapping_add(1);
            return self.full_steps[sites.end] = self.full_steps[sites.end].wrapping_sub(1);
        }
        let figures = [1, active.count_ones().into(), (active != live).into(), (live & !active).count_ones().into()];
        shift(&mut self.steps[sites.start], figures, u64::wrapping_add);
        shift(&mut self.steps[sites.end], figures, u64::wrapping_sub);
    }

    #[inline(always)]
    fn predicated_off(&mut self, sites: Range<usize>, lanes: Mask) {
        let count = u64::from(lanes.count_ones());
        self.were_predicated_off(sites, [count, count % LANES as u64]);
    }

    #[inline(always)]
    fn were_predicated_off(&mut self, sites: Range<usize>, sums: [u64; 2]) {
        shift(&mut self.off_steps[sites.start], sums, u64::wrapping_add);
        shift(&mut self.off_steps[sites.end], sums, u64::wrapping_sub);
    }

    #[inline(always)]
    fn counts_repeat(&mut self, site: usize, space: Space, origin: u64, pattern: &Pattern) -> bool {
        let (repeats, unit) =
            (&mut self.repeats[site], if space == Space::Global { LINE_BYTES } else { self.shared_unit });
        let alignment = usize::from(origin as u8 & (unit - 1) as u8);
        let is_same =
            (repeats.version == pattern.version) & (repeats.alignments[alignment / 64] >> (alignment % 64) & 1 == 1);
        repeats.count += u64::from(is_same);
        is_same
    }

    #[inline(always)]
    fn diverged(&mut self, at: At, ways: u32, active: Mask, _: Mask, _: WarpView) {
        self.partings[at.warp].push(Parting { site: at.site, lanes: active });
        self.sites[at.site].divergent += u64::from(ways - 1);
    }

    #[inline(always)]
    fn accessing(&mut self, access: &Access) {
        // These have units of their own, and Nsight counts nothing for them by instruction.
        if matches!(access.op.route, Route::Bulk | Route::Texture) {
            return;
        }
        if matches!(access.op.route, Route::Lanes)
            && access.op.space == Some(access.space)
            && matches!(access.space, Space::Global | Space::Shared)
            && self.counts_repeat(access.at.site, access.space, access.origin, access.pattern)
        {
            return;
        }
        let (site, repeats) =
            (self.sites[access.at.site].memory.get_or_insert_default(), &mut self.repeats[access.at.site]);
        let known = std::mem::take(repeats);
        site.repeats += known.count;
        // The cost depends on where the pattern starts only within a unit of this size.
        let (space, unit) = match access.space {
            Space::Global => (0, LINE_BYTES),
            Space::Shared => (1, self.shared_unit),
            Space::Local => (2, 4),
            Space::Constant(_) => (3, 4),
        };
        let key = (access.pattern.version, space, access.origin as u32 & (unit - 1));
        let mut is_same_price = true;
        if key != site.key || matches!(access.op.route, Route::Async { .. }) {
            let price = || Price::of(access, self.rules);
            let price = match access.op.route {
                Route::Async { .. } => price(),
                _ => *site.prices[space].get(access, unit, |known| *known = price()),
            };
            is_same_price = (price, space) == (site.price, site.key.1);
            if !is_same_price {
                site.flush();
                site.price = price;
            }
            site.key = key;
        }
        site.repeats += 1;
        let sampled = self.sampled_blocks.contains(&self.block);
        if sampled && site.sampling != (self.block + 1, 0)
            || site.price.cost.actual > site.price.cost.ideal && site.traffic[space].samples.wants_costly(self.block)
        {
            site.sample(access, self.block, sampled);
        } else {
            repeats.version = key.0;
            if is_same_price && known.version == key.0 {
                repeats.alignments = known.alignments;
            }
            repeats.alignments[key.2 as usize / 64] |= 1 << (key.2 % 64);
        }
    }
}
