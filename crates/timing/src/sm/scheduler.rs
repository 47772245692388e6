//! One of an SM's schedulers: its pipes and queues, and its choice of a warp.

use crate::step::{Port, Step};
use std::collections::VecDeque;

pub const NEVER: u64 = u64::MAX;

/// Keeps warps from issuing while it is shut, and counts for how long it has been.
#[derive(Clone, Copy, Default)]
pub struct Gate {
    opens_at: u64,
    shut_for: u64,
}

impl Gate {
    /// Shuts it from the cycle after `now`.
    pub fn shut_until(&mut self, now: u64, opens_at: u64) {
        let from = self.opens_at.max(now + 1);
        if opens_at > from {
            self.shut_for += opens_at - from;
            self.opens_at = opens_at;
        }
    }

    /// The cycles before `now` in which it was shut. `now` is later than the last call that shut it.
    pub fn shut_before(&self, now: u64) -> u64 {
        self.shut_for - self.opens_at.saturating_sub(now)
    }
}

/// A warp, as far as its scheduler cares.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub warp: usize,
    /// When only its port and the other warps can hold it up.
    pub ready_at: u64,
    pub port: Port,
    /// For how long its port and dispatch had been shut by `ready_at`, once that has come.
    pub shut_before: Option<[u64; 2]>,
}

#[derive(Default)]
pub struct Scheduler {
    /// Oldest first.
    pub candidates: Vec<Candidate>,
    /// No warp can issue before this.
    pub next: u64,
    pub gates: [Gate; Port::COUNT],
    pub dispatch: Gate,
    /// The warp that issued last, and whether it keeps its turn.
    pub last: Option<(usize, bool)>,
    pub fetch_free_at: u64,
    float_free_at: u64,
    banks_free_at: [u64; 2],
    /// For the ports with queues, when each instruction in the queue leaves it.
    queues: [VecDeque<u64>; 3],
}

impl Scheduler {
    /// The place of the warp that issues in this cycle: the same as last time if it may, or else the oldest.
    pub fn choose(&mut self, now: u64) -> Option<usize> {
        let mut chosen = None;
        for (place, candidate) in self.candidates.iter_mut().enumerate().filter(|(_, it)| it.ready_at <= now) {
            let (gate, ready_at) = (&self.gates[candidate.port as usize], candidate.ready_at);
            candidate.shut_before.get_or_insert_with(|| [gate, &self.dispatch].map(|gate| gate.shut_before(ready_at)));
            if gate.opens_at <= now && (chosen.is_none() || self.last == Some((candidate.warp, true))) {
                chosen = Some(place);
            }
        }
        chosen.filter(|_| self.dispatch.opens_at <= now)
    }

    pub fn plan_next(&mut self, now: u64) {
        let earliest = self.candidates.iter().map(|it| it.ready_at.max(self.gates[it.port as usize].opens_at)).min();
        self.next = earliest.unwrap_or(NEVER).max(self.dispatch.opens_at).max(now + 1);
    }

    /// Takes up the step's arithmetic pipe and its registers' banks. Each bank gives one register a cycle.
    pub fn start_math(&mut self, now: u64, step: &Step, reuses: bool, operand_window: u64) {
        let free_at = now + u64::from(step.interval);
        if step.port == Port::Float && self.float_free_at <= now {
            self.float_free_at = free_at;
        } else {
            let port = if step.port == Port::Float { Port::Multiplier } else { step.port };
            self.gates[port as usize].shut_until(now, free_at);
        }
        let either = self.float_free_at.min(self.gates[Port::Multiplier as usize].opens_at);
        self.gates[Port::Float as usize].shut_until(now, either);
        for (bank, reads) in self.banks_free_at.iter_mut().zip(step.bank_reads[usize::from(reuses)]) {
            *bank = (*bank).max(now) + u64::from(reads);
            self.dispatch.shut_until(now, bank.saturating_sub(operand_window));
        }
    }

    /// Puts an instruction in the port's queue until `leaves_at`, and shuts the port while the queue is full.
    pub fn enqueue(&mut self, now: u64, port: Port, leaves_at: u64, depth: usize) {
        let queue = &mut self.queues[port as usize - Port::Address as usize];
        queue.push_back(leaves_at);
        if queue.len() >= depth
            && let Some(oldest) = queue.pop_front()
        {
            self.gates[port as usize].shut_until(now, oldest);
        }
    }
}
