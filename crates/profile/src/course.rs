//! Runs one launch: all of it, a sample of its blocks, or as much as there is time for.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use warpsight_engine::{
    Execution, Launch, Observer, Outcome, Prepared, Progress, Prospect, Sample, Share, Status, Turn,
};
use warpsight_runtime::Waiter;

/// How often a launch is paused so that a terminal can show its errors.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A launch with a time limit checks its pace this often within it.
const PACE_CHECKS: u32 = 64;
/// The most clusters in a sample that a time limit forces, and the fewest with which the grid's edges go apart.
const LARGEST_SAMPLE: u64 = 256;
const LEAST_WITH_EDGES: u64 = 64;

#[derive(Clone, Copy)]
pub enum Course {
    Whole,
    /// About so many blocks.
    Sample(u64),
    /// All of it if that takes no longer, and otherwise a sample.
    Within(Duration),
    /// All of it, but it is given up at this time.
    Until(Instant),
}

pub struct Ran<O> {
    pub outcome: Outcome<O>,
    pub coverage: Coverage,
    /// It gave way, so other work or the host may have changed what it read.
    pub has_waited: bool,
}

/// Which of a launch's clusters ran.
pub enum Coverage {
    Whole,
    /// It was stopped, and nothing is extrapolated.
    Partial,
    /// The first `in_order` ran, and the sample stands for the rest.
    Sampled {
        in_order: u64,
        sample: Sample,
    },
}

impl<O> Ran<O> {
    pub fn map<P>(self, change: impl FnMut(O) -> P) -> Ran<P> {
        Ran { outcome: self.outcome.map(change), coverage: self.coverage, has_waited: self.has_waited }
    }
}

pub struct Runner<'a> {
    pub launch: &'a Launch<'a>,
    pub options: warpsight_engine::Options,
    pub progress: Progress<'a>,
    pub waiter: &'a Waiter,
    /// The blocks that analyses look at closely, the most needed first. A sample runs these too.
    pub watched: Vec<u64>,
}

/// Is shown the paused launch from time to time.
pub type Look<'l, O> = Option<&'l mut dyn FnMut(&Execution<O>)>;

struct Running<'a, 'l, O> {
    runner: &'a Runner<'a>,
    execution: Execution<'a, O>,
    look: Look<'l, O>,
    next_look: Instant,
    has_waited: bool,
}

impl Runner<'_> {
    pub async fn run<O: Observer>(
        &self,
        course: Course,
        new_observer: impl Fn() -> O + Sync,
        look: Look<'_, O>,
    ) -> Ran<O> {
        let prepared = Prepared::new(self.launch, self.options);
        let mut execution = Execution::new(&prepared, self.progress, &new_observer);
        execution.set_prospect(Prospect::MayBeAnswered);
        let mut running =
            Running { runner: self, execution, look, next_look: Instant::now() + BETWEEN_LOOKS, has_waited: false };
        let mut coverage = match course {
            Course::Whole => coverage_of(running.run(None).await),
            Course::Until(deadline) => coverage_of(running.run(Some(deadline)).await),
            Course::Sample(blocks) => running.sample(blocks).await,
            Course::Within(allowance) => running.within(allowance).await,
        };
        let has_waited = running.has_waited;
        let outcome = running.execution.finish();
        if let Coverage::Sampled { in_order, sample } = &mut coverage {
            let alone =
                |(share, _): &(Share, O)| if let Share::Alone { cluster } = share { Some(*cluster) } else { None };
            let finished: BTreeSet<_> = outcome.observers.iter().filter_map(alone).collect();
            sample.retain(|cluster| finished.contains(&cluster));
            if *in_order == 0 && finished.is_empty() {
                coverage = Coverage::Partial;
            }
        }
        Ran { outcome, coverage, has_waited }
    }
}

fn coverage_of(status: Status) -> Coverage {
    if status == Status::Finished { Coverage::Whole } else { Coverage::Partial }
}

impl<O: Observer> Running<'_, '_, O> {
    /// It never returns while the launch only waits.
    async fn run(&mut self, mut until: Option<Instant>) -> Status {
        loop {
            let status = self.run_and_show(until);
            let Status::Waiting { has_written } = status else { return status };
            self.has_waited = true;
            // Other launches use the same counts meanwhile.
            let Progress { blocks_done, blocks_wanted, .. } = self.runner.progress;
            let (counts, left_at) = ([blocks_done, blocks_wanted].map(|count| count.load(Relaxed)), Instant::now());
            let prospect = self.runner.waiter.give_way(has_written).await;
            blocks_done.store(counts[0], Relaxed);
            blocks_wanted.store(counts[1], Relaxed);
            until = until.map(|until| until + left_at.elapsed());
            match prospect {
                Some(prospect) => self.execution.set_prospect(prospect),
                None => return Status::Stopped,
            }
        }
    }

    fn run_and_show(&mut self, until: Option<Instant>) -> Status {
        let Some(look) = &mut self.look else { return self.execution.run(until) };
        loop {
            let status = self.execution.run(Some(until.map_or(self.next_look, |until| until.min(self.next_look))));
            if status == Status::Paused && Instant::now() >= self.next_look {
                look(&self.execution);
                self.next_look = Instant::now() + BETWEEN_LOOKS;
            }
            if status != Status::Paused || until.is_some_and(|until| Instant::now() >= until) {
                return status;
            }
        }
    }

    async fn sample(&mut self, blocks: u64) -> Coverage {
        let launch = self.runner.launch;
        let sample = Sample::by_edges(launch.grid_in_clusters(), 0, blocks.div_ceil(launch.cluster_shape().count()));
        let watched = self.watched_clusters(0);
        self.run_sample(0, sample, watched, None).await
    }

    async fn within(&mut self, allowance: Duration) -> Coverage {
        let (launch, started) = (self.runner.launch, Instant::now());
        let deadline = started + allowance;
        // Blocks that are all resident may wait for later ones, as at a grid's barrier.
        if Sample::could_hang(launch) && launch.grid.count() <= launch.resident_blocks() {
            return coverage_of(self.run(Some(deadline)).await);
        }
        loop {
            let status = self.run(Some(Instant::now() + allowance / PACE_CHECKS)).await;
            if status != Status::Paused {
                return coverage_of(status);
            }
            // On average, each thread is half way through a block.
            let done = self.runner.progress.blocks_done.load(Relaxed) as f64 + self.runner.options.threads as f64 / 2.0;
            let spent = started.elapsed().div_duration_f64(allowance);
            if !will_fit(spent, done / launch.grid.count() as f64) {
                break;
            }
        }
        let in_order = self.execution.close();
        let grid = launch.grid_in_clusters();
        let status = self.run(Some(deadline.max(Instant::now() + allowance / 4))).await;
        if status != Status::Finished || in_order == grid.count() {
            return coverage_of(status);
        }

        let time_left = deadline.saturating_duration_since(Instant::now()).max(allowance / 4);
        let affordable = (time_left.div_duration_f64(started.elapsed()) * in_order as f64) as u64;
        let wanted = (affordable / 4).min(LARGEST_SAMPLE).max(affordable.min(2));
        let (sample, mut watched) = if Sample::could_hang(launch) {
            (Sample::next(grid, in_order, wanted), Vec::new())
        } else if wanted >= LEAST_WITH_EDGES {
            (Sample::by_edges(grid, in_order, wanted), self.watched_clusters(in_order))
        } else {
            (Sample::evenly(grid, in_order, wanted), self.watched_clusters(in_order))
        };
        watched.truncate((affordable / 2) as usize);
        self.run_sample(in_order, sample, watched, Some(Instant::now() + time_left)).await
    }

    fn watched_clusters(&self, first: u64) -> Vec<u64> {
        let clusters = self.runner.watched.iter().map(|&block| self.runner.launch.cluster_of_block(block));
        let mut seen = BTreeSet::new();
        clusters.filter(|&cluster| cluster >= first && seen.insert(cluster)).collect()
    }

    async fn run_sample(
        &mut self,
        in_order: u64,
        sample: Sample,
        watched: Vec<u64>,
        until: Option<Instant>,
    ) -> Coverage {
        let taken = sample.clusters();
        let others = watched.into_iter().filter(|cluster| taken.binary_search(cluster).is_err());
        let mut turns: Vec<_> = taken.iter().map(|&cluster| Turn { cluster, alone: true }).collect();
        turns.extend(others.map(|cluster| Turn { cluster, alone: false }));
        let cluster_size = self.runner.launch.cluster_shape().count();
        self.runner.progress.blocks_wanted.store((in_order + turns.len() as u64) * cluster_size, Relaxed);
        self.execution.go_on_with(turns);
        match self.run(until).await {
            Status::Stopped => Coverage::Partial,
            _ => Coverage::Sampled { in_order, sample },
        }
    }
}

/// Whether a launch should go on in order, having used a share of its allowance for a share of its blocks.
fn will_fit(spent: f64, done: f64) -> bool {
    // The first blocks are slow, as memory is touched for the first time.
    let leeway = if spent < 0.2 { 1.5 } else { 1.1 };
    spent < 1.1 && spent / done <= leeway
}

#[cfg(test)]
mod tests {
    use super::will_fit;

    #[test]
    fn a_launch_goes_on_while_its_pace_would_end_it_about_in_time() {
        assert!(will_fit(0.02, 0.015) && will_fit(0.5, 0.5) && will_fit(1.0, 0.99));
        assert!(!will_fit(0.02, 0.001) && !will_fit(0.5, 0.4) && !will_fit(1.2, 2.0));
    }
}
