//! What is known of one instruction's time.

use crate::sm::Traffic;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::Unit;
use warpsight_report::{Metric, Metrics};

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub issued: f64,
    /// Warp-cycles spent waiting to issue it.
    pub waiting: [f64; Reason::COUNT],
    /// Warp-cycles that it makes warps wait, anywhere.
    pub caused: [f64; Reason::COUNT],
    /// Cycles at each unit's peak: that of one SM during a simulation, but for L2 and DRAM, and later the GPU's.
    pub busy: [f64; Unit::COUNT],
    /// Cycles for which it keeps others from its port.
    pub held: f64,
    pub l2_sectors: f64,
    pub bytes_read: f64,
    pub bytes_written: f64,
}

impl Tally {
    /// For a stall that has no cause elsewhere.
    pub fn stall(&mut self, reason: Reason, cycles: f64) {
        self.waiting[reason as usize] += cycles;
        self.caused[reason as usize] += cycles;
    }

    pub fn add_traffic(&mut self, traffic: Traffic) {
        self.busy[Unit::L2 as usize] += traffic.l2_cycles;
        self.busy[Unit::Dram as usize] += traffic.dram_cycles;
        self.busy[Unit::HostLink as usize] += traffic.link_cycles;
        self.busy[Unit::Atomics as usize] += traffic.atomic_turns;
        self.l2_sectors += traffic.l2_sectors;
        self.bytes_read += traffic.bytes_read;
        self.bytes_written += traffic.bytes_written;
    }

    pub fn add(&mut self, other: &Tally, times: f64) {
        let add = |ours: &mut [f64], theirs: &[f64]| ours.iter_mut().zip(theirs).for_each(|(a, b)| *a += b * times);
        add(&mut self.waiting, &other.waiting);
        add(&mut self.caused, &other.caused);
        add(&mut self.busy, &other.busy);
        self.issued += other.issued * times;
        self.held += other.held * times;
        self.l2_sectors += other.l2_sectors * times;
        self.bytes_read += other.bytes_read * times;
        self.bytes_written += other.bytes_written * times;
    }

    pub fn add_to(&self, metrics: &mut Metrics) {
        for reason in Reason::ALL {
            metrics.add(Metric::StallCycles(reason), self.waiting[reason as usize].round());
            metrics.add(Metric::StallCyclesCaused(reason), self.caused[reason as usize].round());
        }
        Unit::ALL.into_iter().for_each(|unit| metrics.add(Metric::Busy(unit), rounded(self.busy[unit as usize])));
    }
}

/// A model's figure needs no more digits, and reports are shorter for it.
pub fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
