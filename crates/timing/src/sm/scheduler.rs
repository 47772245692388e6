//! One of an SM's schedulers: its pipes and queues, and its choice of a warp.

use crate::step::{Kind, Port, Step};
use std::collections::VecDeque;
use warpsight_gpu::timing::Math;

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
    pub block: usize,
    /// When only its port and the other warps can hold it up.
    pub ready_at: u64,
    pub port: Port,
    /// For how long its port had been shut, and its port or dispatch, by `ready_at`, once that has come.
    pub shut_before: Option<[u64; 2]>,
}

#[derive(Default)]
pub struct Scheduler {
    /// The oldest block's first, and within a block the one that issued longest ago. So the warps of a block
    /// end together in `imad_rate`, and one block ends before the other in `imad_queue`.
    pub candidates: Vec<Candidate>,
    /// No warp can issue before this.
    pub next: u64,
    /// For each port: shut while it is busy, and shut while it is busy or dispatch has stopped.
    pub gates: [[Gate; 2]; Port::COUNT],
    /// The warp that issued last, and whether it keeps its turn.
    pub last: Option<(usize, bool)>,
    pub fetch_free_at: u64,
    pub tensor_free_at: u64,
    float_free_at: u64,
    special_free_at: u64,
    banks_free_at: [u64; 2],
    /// For the ports with queues, when each instruction in the queue leaves it.
    queues: [VecDeque<u64>; Port::COUNT - Port::Address as usize],
}

impl Scheduler {
    /// The place of the warp that issues in this cycle: the last one if it may go straight on, or else the first.
    pub fn choose(&mut self, now: u64) -> Option<usize> {
        let mut chosen = None;
        for (place, candidate) in self.candidates.iter_mut().enumerate().filter(|(_, it)| it.ready_at <= now) {
            let (gates, ready_at) = (&self.gates[candidate.port as usize], candidate.ready_at);
            candidate.shut_before.get_or_insert_with(|| gates.map(|gate| gate.shut_before(ready_at)));
            if gates[1].opens_at <= now
                && (chosen.is_none() || ready_at == now && self.last == Some((candidate.warp, true)))
            {
                chosen = Some(place);
            }
        }
        chosen
    }

    /// Takes the warp off the list of the ready, and puts it behind the others of its block.
    pub fn take(&mut self, mut place: usize) -> Candidate {
        let taken = self.candidates[place];
        while let Some(&next) = self.candidates.get(place + 1).filter(|next| next.block == taken.block) {
            self.candidates[place] = next;
            place += 1;
        }
        self.candidates[place] = Candidate { ready_at: NEVER, ..taken };
        taken
    }

    pub fn plan_next(&mut self, now: u64) {
        let earliest = self.candidates.iter().map(|it| it.ready_at.max(self.gates[it.port as usize][1].opens_at)).min();
        self.next = earliest.unwrap_or(NEVER).max(now + 1);
    }

    /// Takes up the step's arithmetic pipe and its registers' banks. Each bank gives one register a cycle.
    pub fn start_math(&mut self, now: u64, step: &Step, reuses: bool, timing: &Math) {
        let free_at = now + u64::from(step.interval);
        if step.port == Port::Float && self.float_free_at <= now {
            self.float_free_at = free_at;
        } else {
            let port = if step.port == Port::Float { Port::Multiplier } else { step.port };
            self.shut(port, now, free_at);
        }
        let either = self.float_free_at.min(self.gates[Port::Multiplier as usize][0].opens_at);
        self.shut(Port::Float, now, either);
        let mut dispatch_at =
            now + 1 + if step.kind == Kind::WideMultiply { timing.wide_multiply_pause.into() } else { 0 };
        for (bank, reads) in self.banks_free_at.iter_mut().zip(step.bank_reads[usize::from(reuses)]) {
            *bank = (*bank).max(now) + u64::from(reads);
            dispatch_at = dispatch_at.max(bank.saturating_sub(timing.operand_window));
        }
        if dispatch_at > now + 1 {
            self.gates.iter_mut().for_each(|gates| gates[1].shut_until(now, dispatch_at));
        }
    }

    /// Returns when the special-function pipe starts on the step.
    pub fn start_special(&mut self, now: u64, step: &Step, timing: &Math) -> u64 {
        let start = self.special_free_at.max(now);
        self.special_free_at = start + u64::from(step.interval);
        self.shut(Port::Special, now, self.special_free_at.saturating_sub(timing.special_backlog));
        start
    }

    fn shut(&mut self, port: Port, now: u64, opens_at: u64) {
        self.gates[port as usize].iter_mut().for_each(|gate| gate.shut_until(now, opens_at));
    }

    /// Puts an instruction in the port's queue until `leaves_at`, and shuts the port while the queue is full.
    pub fn enqueue(&mut self, now: u64, port: Port, leaves_at: u64, depth: usize) {
        let queue = &mut self.queues[port as usize - Port::Address as usize];
        queue.push_back(leaves_at);
        if queue.len() >= depth
            && let Some(oldest) = queue.pop_front()
        {
            self.shut(port, now, oldest);
        }
    }
}
