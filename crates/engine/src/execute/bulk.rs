//! The tensor memory accelerator: copies of a stretch of memory, or of a box of a tensor, for one thread.

use super::mbarrier::Arrival;
use super::staging::{Move, Staging};
use super::warp::Warp;
use super::{Machine, RANK_SHIFT};
use crate::compute::matrix::slots;
use crate::compute::narrow::to_tensor32;
use crate::registers::{Layout, Slot};
use crate::tensor_map::{Piece, TENSOR_MAP_BYTES, TensorMap};
use crate::{At, FaultKind, Observer};
use warpsight_lanes::{ALL, LANES, Mask, Row, each, mask_where};
use warpsight_sass::isa::{Action, BoxWay, CopyOp, MemoryOp, Pred, Reg, Rounding, Route, Space, Update};

pub(crate) struct BulkStep {
    op: CopyOp,
    operands: [Vec<Slot>; 3],
}

/// A copy, once its operands are known.
struct Job {
    to: Space,
    from: Space,
    pieces: Vec<Piece>,
    piece_bytes: u8,
    update: Option<Update>,
    /// What takes the place of pieces that have no source.
    fill: u32,
    rounds_to_tensor32: bool,
    barrier: u32,
    /// A bit for each block that gets the data, or else the addresses name the block.
    multicast: Option<u32>,
}

/// A staged store, or with an `update` a reduction.
pub(super) fn store(space: Space, bytes: u8, update: Option<Update>, route: Route) -> MemoryOp {
    let plain = MemoryOp::staged(space, true, bytes, route);
    let atomic = |update| Action::Atomic { dst: Reg::Zero, done: Pred::TRUE, src: Reg::STAGED, update };
    update.map_or(plain, |update| MemoryOp { action: atomic(update), ..plain })
}

impl BulkStep {
    pub fn new(op: CopyOp, l: &mut Layout) -> Option<Self> {
        let registers = match op {
            CopyOp::Bulk { to, from, size, .. } => [(to.1, 2), (from.1, 2), (size, 1)],
            CopyOp::Box { operands, map, rank, way } => {
                let multicast = if let BoxWay::Load { multicast } = way { multicast } else { None };
                [(operands, 2 + usize::from(rank)), (map, 2), (multicast.unwrap_or(Reg::Zero), 1)]
            }
            _ => return None,
        };
        Some(BulkStep { op, operands: registers.map(|(first, count)| slots(first, count, l)) })
    }
}

fn address(space: Space, words: &[u32]) -> u64 {
    u64::from(words[0]) | if space == Space::Global { u64::from(words[1]) << 32 } else { 0 }
}

fn box_job(map: &TensorMap, way: BoxWay, operands: &[u32], blocks: u32) -> Result<Job, FaultKind> {
    let loads = matches!(way, BoxWay::Load { .. });
    let update = if let BoxWay::Reduce(update) = way { Some(map.update(update)?) } else { None };
    let (piece_bytes, pieces) = map.pieces(operands[0], &operands[1 + usize::from(loads)..], update.is_some())?;
    let (to, from, pieces) = match loads {
        true => (Space::Shared, Space::Global, pieces),
        false => (Space::Global, Space::Shared, pieces.into_iter().filter_map(Piece::reversed).collect()),
    };
    Ok(Job {
        to,
        from,
        pieces,
        piece_bytes,
        update,
        fill: map.fill(),
        rounds_to_tensor32: loads && map.rounds_to_tensor32(),
        barrier: operands[1],
        multicast: matches!(way, BoxWay::Load { multicast: Some(_) }).then_some(blocks >> 16),
    })
}

impl<O: Observer> Machine<'_, O> {
    pub(super) fn copy_bulk(&mut self, warp: &mut Warp, at: At, staging: &Staging, step: &BulkStep, lanes: Mask) {
        let read = |slots: &Vec<Slot>| slots.iter().map(|&slot| warp.registers.row(slot)[0]).collect::<Vec<_>>();
        let ([first, second, third], memory) = (step.operands.each_ref().map(read), self.context.launch.memory);
        let job = match step.op {
            CopyOp::Bulk { to: (to, _), from: (from, _), multicast, reduce, .. } => {
                let (target, source) = (address(to, &first), address(from, &second));
                let piece_bytes = reduce.map_or(16, |(_, bytes)| bytes);
                let offsets = (0..16 * u64::from(third[0] & 0xffff)).step_by(piece_bytes.into());
                let piece = |offset| Piece { to: target.wrapping_add(offset), from: Some(source.wrapping_add(offset)) };
                Ok(Job {
                    to,
                    from,
                    pieces: offsets.map(piece).collect(),
                    piece_bytes,
                    update: reduce.map(|(update, _)| update),
                    fill: 0,
                    rounds_to_tensor32: false,
                    barrier: first[1],
                    multicast: multicast.then_some(third[0] >> 16),
                })
            }
            CopyOp::Box { rank, way, .. } => {
                let map = address(Space::Global, &second);
                let bytes = memory.read(map, TENSOR_MAP_BYTES);
                if let Some(allocation) = memory.holding(map, TENSOR_MAP_BYTES) {
                    let extent = crate::Extent { range: map..map + TENSOR_MAP_BYTES, reads: true, writes: false };
                    self.touched.add(allocation.start, at.site, &extent);
                }
                TensorMap::new(bytes, rank).and_then(|map| box_job(&map, way, &first, third[0]))
            }
            _ => return,
        };
        // Where several lanes each start a copy, a loop moves one lane's operands to uniform registers at a time.
        let own = lanes & warp.made_uniform;
        self.issuer = warpsight_lanes::first(if own == 0 { lanes } else { own });
        match job {
            Ok(job) => self.carry_out(warp, at, staging, &job),
            Err(fault) => self.fault(at, 1 << self.issuer, fault),
        }
    }

    fn carry_out(&mut self, warp: &mut Warp, at: At, staging: &Staging, job: &Job) {
        let (load, store) = (
            MemoryOp::staged(job.from, false, job.piece_bytes, Route::Bulk),
            store(job.to, job.piece_bytes, job.update, Route::Bulk),
        );
        let in_block = |rank: usize, address: u32| address & ((1 << RANK_SHIFT) - 1) | (rank as u32) << RANK_SHIFT;
        for batch in job.pieces.chunks(LANES) {
            let (lanes, piece) = (ALL >> (LANES - batch.len()), |lane: usize| batch[lane.min(batch.len() - 1)]);
            let inside = lanes & mask_where(|lane| piece(lane).from.is_some());
            self.stage(warp, at, staging, &Move::new(load, inside, |lane| piece(lane).from.unwrap_or(0)));
            if job.rounds_to_tensor32 {
                let round = |row: Row| row.map(|bits| to_tensor32(f32::from_bits(bits), Rounding::Nearest));
                let rounded = staging.data(&warp.registers).map(round);
                staging.set_data(&mut warp.registers, ALL, rounded);
            }
            staging.set_data(&mut warp.registers, !inside, [Row::splat(job.fill); 4]);
            let access = Move::new(store, lanes, |lane| piece(lane).to);
            match job.multicast {
                _ if job.to == Space::Global => self.stage(warp, at, staging, &access),
                None => self.stage_in_cluster(warp, at, staging, &access),
                Some(blocks) => each(blocks).for_each(|rank| {
                    let addresses = access.addresses[0].map(|address| in_block(rank, address));
                    self.stage_in_cluster(warp, at, staging, &Move::shared(store, lanes, addresses));
                }),
            }
        }
        let (arrival, issuer) =
            (Arrival::of_bytes(job.pieces.len() as u32 * u32::from(job.piece_bytes)), 1 << self.issuer);
        match job.multicast {
            _ if job.to == Space::Global => {}
            None => _ = self.arrive_at(at, issuer, job.barrier, arrival),
            Some(blocks) => {
                each(blocks).for_each(|rank| _ = self.arrive_at(at, issuer, in_block(rank, job.barrier), arrival))
            }
        }
    }
}
