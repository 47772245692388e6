//! From a sample's blocks to the whole grid, with each figure's margin of error.

use crate::{Caused, Counters, Counts, SiteCounts, Traffic, older};
use std::collections::{BTreeMap, BTreeSet};
use warpsight_engine::{Launch, Sample, Share};
use warpsight_report::Metrics;

/// A margin is this many standard errors, which holds the true figure about 19 times in 20.
const STANDARD_ERRORS: f64 = 2.0;

/// Sums of margins are upper bounds, so they may be added over launches and over a line's instructions.
#[derive(Clone, Default)]
pub struct Margins {
    pub total: Metrics,
    pub by_site: BTreeMap<usize, Metrics>,
}

impl Margins {
    pub fn add(&mut self, more: &Margins) {
        self.total.add_all(&more.total);
        more.by_site.iter().for_each(|(&site, metrics)| self.by_site.entry(site).or_default().add_all(metrics));
    }
}

impl Counts {
    /// The first `in_order` clusters have run and are counted. The sample stands for the rest.
    pub fn of_sample(
        launch: &Launch,
        in_order: u64,
        sample: &Sample,
        observers: impl IntoIterator<Item = (Share, Counters)>,
    ) -> Counts {
        let program = launch.program;
        let mut whole = Counts::of_launch(launch, []);
        let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
        let mut uncounted = Counts::new(program);
        for (share, observer) in observers {
            match share {
                Share::InOrder => observer.add_to(&mut whole),
                Share::Alone { cluster } => by_cluster.entry(cluster).or_default().push(observer),
                // These were not drawn by chance, so they only give examples.
                Share::Listed | Share::Unfinished => observer.add_to(&mut uncounted),
            }
        }
        if by_cluster.is_empty() {
            return whole.stretched(launch, in_order);
        }
        let mut variances = Margins::default();
        for stratum in &sample.strata {
            let mut sum = Counts::new(program);
            let (mut totals, mut sites) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
            for observers in stratum.taken.iter().filter_map(|cluster| by_cluster.remove(cluster)) {
                let mut counts = Counts::new(program);
                observers.into_iter().for_each(|observer| observer.add_to(&mut counts));
                totals.push(counts.totals(program));
                counts.by_site(program).for_each(|(site, metrics)| sites.entry(site).or_default().push(metrics));
                sum.gather(counts);
            }
            let taken = totals.len() as u64;
            variances.total.add_all(&variance(&totals, taken, stratum.size));
            for (site, seen) in sites {
                variances.by_site.entry(site).or_default().add_all(&variance(&seen, taken, stratum.size));
            }
            sum.scale(stratum.size, taken);
            whole.gather(sum);
        }
        uncounted.scale(0, 1);
        whole.gather(uncounted);
        whole.settle(launch);
        whole.margins.total = margins(&variances.total);
        whole.margins.by_site = variances.by_site.iter().map(|(&site, it)| (site, margins(it))).collect();
        whole
    }

    /// With no sample, the first clusters must stand for all, and nothing shows how far off that is.
    fn stretched(mut self, launch: &Launch, clusters: u64) -> Counts {
        self.scale(launch.grid_in_clusters().count(), clusters);
        self.settle(launch);
        let unknown = |metrics: Metrics| {
            let mut margins = Metrics::default();
            metrics.iter().for_each(|(name, value)| margins.add(name.margin(), value));
            margins
        };
        let by_site = self.by_site(launch.program).map(|(site, metrics)| (site, unknown(metrics))).collect();
        self.margins = Margins { total: unknown(self.totals(launch.program)), by_site };
        self
    }

    fn scale(&mut self, all: u64, counted: u64) {
        let scale = |count: u64| {
            let scaled = (u128::from(count) * u128::from(all)).div_ceil(counted.max(1).into());
            // The sums over sites must fit too.
            scaled.min((u64::MAX >> 20).into()) as u64
        };
        self.sites.iter_mut().for_each(|site| site.scale(scale));
    }

    fn gather(&mut self, other: Counts) {
        for (site, more) in self.sites.iter_mut().zip(other.sites) {
            site.add(&more);
            site.traffic.iter_mut().zip(more.traffic).for_each(|(traffic, more)| traffic.samples.gather(more.samples));
        }
    }
}

/// Of a stratum's estimated total. The clusters that are `taken` but not `seen` had all figures 0.
fn variance(seen: &[Metrics], taken: u64, size: u64) -> Metrics {
    let (mut variances, taken, size) = (Metrics::default(), taken as f64, size as f64);
    for name in seen.iter().flat_map(|metrics| metrics.iter().map(|(name, _)| name)).collect::<BTreeSet<_>>() {
        let mean = seen.iter().map(|metrics| metrics.get(name)).sum::<f64>() / taken;
        let squares = seen.iter().map(|metrics| (metrics.get(name) - mean).powi(2)).sum::<f64>()
            + (taken - seen.len() as f64) * mean * mean;
        variances.add(name, size * (size - taken) / taken * squares / (taken - 1.0).max(1.0));
    }
    variances
}

fn margins(variances: &Metrics) -> Metrics {
    let mut margins = Metrics::default();
    variances
        .iter()
        .for_each(|(name, variance)| margins.add(name.margin(), (STANDARD_ERRORS * variance.sqrt()).ceil()));
    margins
}

impl SiteCounts {
    fn scale(&mut self, scale: impl Fn(u64) -> u64) {
        let SiteCounts {
            executed,
            active,
            predicated_off,
            partly_predicated,
            executed_diverged,
            waiting,
            divergent,
            caused: Caused { instructions, waiting: kept_waiting },
            traffic,
        } = self;
        let own = [executed, active, predicated_off, partly_predicated, executed_diverged, waiting, divergent];
        let traffic = traffic.iter_mut().flat_map(|Traffic { requests, actual, ideal, tags, bytes, older, .. }| {
            let older::Figures { transactions, passes_in_other_mode } = older;
            [requests, actual, ideal, tags, bytes, transactions, passes_in_other_mode]
        });
        own.into_iter().chain([instructions, kept_waiting]).chain(traffic).for_each(|count| *count = scale(*count));
    }
}
