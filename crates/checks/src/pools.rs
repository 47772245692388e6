//! Memory pools that a program has described with NVTX. In one of those, only the registered regions may be touched.
//!
//! The memory is valid to a GPU, so a bad access is reported and still made.

use crate::addresses::{host_place, relative};
use crate::calls::host_locations;
use crate::findings::Tally;
use crate::scene::{access_noun, memory_op};
use crate::{Findings, Scene};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use warpsight_engine::{Access, Launch};
use warpsight_lanes::{LANES, each};
use warpsight_report::words::number;
use warpsight_report::{Finding, kind};
use warpsight_runtime::{Call, HostStack, PoolChange, Region};
use warpsight_sass::isa::Space;

/// By start and size. A region of one may be another, so an address belongs to the last that holds it.
#[derive(Clone, Default)]
pub struct Pools(BTreeMap<(u64, Reverse<u64>), Pool>);

#[derive(Clone, Default)]
struct Pool {
    /// By start. Those that have been given back stay until another takes their place.
    pieces: BTreeMap<u64, Piece>,
}

#[derive(Clone)]
struct Piece {
    range: Range<u64>,
    registered: HostStack,
    given_back: Option<HostStack>,
}

impl Pool {
    fn live_piece(&mut self, start: u64) -> Option<&mut Piece> {
        self.pieces.get_mut(&start).filter(|piece| piece.given_back.is_none())
    }

    fn add(&mut self, piece: Piece) {
        let overlaps = |_: &u64, other: &mut Piece| other.range.end > piece.range.start || other.range.is_empty();
        let before = self.pieces.range(..piece.range.start).next_back().map_or(piece.range.start, |(&start, _)| start);
        self.pieces.extract_if(before..piece.range.end.max(before + 1), overlaps).for_each(drop);
        self.pieces.insert(piece.range.start, piece);
    }
}

impl Pools {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn key_at(&self, address: u64) -> Option<(u64, Reverse<u64>)> {
        let mut below = self.0.range(..=(address, Reverse(0))).rev();
        below.find(|((start, bytes), _)| address - start < bytes.0).map(|(&key, _)| key)
    }

    /// The pools that hold an address, the innermost first.
    fn holding_mut(&mut self, address: u64) -> impl Iterator<Item = &mut Pool> {
        let below = self.0.range_mut(..=(address, Reverse(0))).rev();
        below.filter(move |((start, bytes), _)| address - start < bytes.0).map(|(_, pool)| pool)
    }

    pub fn change(&mut self, call: Call, change: PoolChange, start: u64, bytes: u64) {
        let range = start..start.saturating_add(bytes);
        let key = (start, Reverse(bytes));
        match change {
            PoolChange::AddPool => _ = self.0.insert(key, Pool::default()),
            PoolChange::RemovePool => _ = self.0.remove(&key),
            PoolChange::ResetPool => {
                let pieces = self.0.get_mut(&key).into_iter().flat_map(|pool| pool.pieces.values_mut());
                pieces.for_each(|piece| _ = piece.given_back.get_or_insert_with(|| call.stack.clone()));
            }
            PoolChange::AddRegion => {
                let piece = Piece { range, registered: call.stack.clone(), given_back: None };
                if let Some(pool) = self.holding_mut(start).next() {
                    pool.add(piece);
                }
            }
            PoolChange::ResizeRegion => {
                let Some(pool) = self.holding_mut(start).find(|pool| pool.pieces.contains_key(&start)) else { return };
                if let Some(registered) = pool.live_piece(start).map(|piece| piece.registered.clone()) {
                    pool.add(Piece { range, registered, given_back: None });
                }
            }
            PoolChange::RemoveRegion => {
                if let Some(piece) = self.holding_mut(start).find_map(|pool| pool.live_piece(start)) {
                    piece.given_back = Some(call.stack.clone());
                }
            }
        }
    }

    /// For memory that is no longer allocated.
    pub fn forget(&mut self, freed: Range<u64>) {
        self.0.retain(|(start, _), _| !freed.contains(start));
    }

    /// The addresses from this one on that may be touched, or `None` if it may not.
    fn allowed_from(&self, address: u64) -> Option<Range<u64>> {
        let next_pool = self.0.range((address + 1, Reverse(u64::MAX))..).next();
        let limit = next_pool.map_or(u64::MAX, |((start, _), _)| *start);
        let Some(key) = self.key_at(address) else { return Some(address..limit) };
        let (_, piece) = self.0[&key].pieces.range(..=address).next_back()?;
        (piece.given_back.is_none() && address < piece.range.end).then(|| address..piece.range.end.min(limit))
    }

    fn allows(&self, bytes: Range<u64>) -> bool {
        self.allowed_from(bytes.start).is_some_and(|allowed| bytes.end <= allowed.end)
    }

    /// The kind of finding for a bad access, and where that is.
    fn describe(&self, call: Call, address: u64, bytes: u64) -> (&'static str, String) {
        let pieces = self.key_at(address).map(|key| &self.0[&key].pieces);
        let near = pieces.into_iter().flat_map(|it| [it.range(..=address).next_back(), it.range(address..).next()]);
        let distance =
            |piece: &&Piece| piece.range.start.saturating_sub(address) + address.saturating_sub(piece.range.end);
        let Some(piece) = near.flatten().map(|(_, piece)| piece).min_by_key(distance) else {
            return (kind::OUT_OF_BOUNDS, "in a pool that has no registered region".into());
        };
        let size = piece.range.end - piece.range.start;
        let at = |verb: &str, stack: Option<&HostStack>| Some(format!(" {verb} at {}", host_place(call, stack?)?));
        let registered = at("registered", Some(&piece.registered)).unwrap_or_default();
        let given_back = at("and given back", piece.given_back.as_ref()).unwrap_or_default();
        let is_stale = piece.given_back.is_some() && piece.range.contains(&address);
        let place = relative(address.wrapping_sub(piece.range.start) as i64, bytes, size);
        let kind = if is_stale { kind::USE_AFTER_FREE } else { kind::OUT_OF_BOUNDS };
        (kind, format!("{place} a pool's {}-byte region{registered}{given_back}", number(size)))
    }

    /// For either side of a copy, or for a fill.
    pub fn check_transfer(&self, call: Call, region: Region, findings: &mut Findings) {
        let Some(row) = region.rows().find(|row| !self.allows(row.clone())) else { return };
        let (kind, place) = self.describe(call, row.start, region.width);
        findings.add(Finding {
            kind: kind.into(),
            message: format!("{} reaches {place}", call.api),
            locations: host_locations(call, call.stack, ""),
            count: 1,
            ..Finding::default()
        });
    }
}

/// By site: a block, a thread and its address.
pub type Found = Tally<usize, (u64, u32, u64)>;

pub struct Watcher<'a> {
    pools: &'a Pools,
    /// Addresses that each site has been found to be allowed.
    allowed: Vec<Range<u64>>,
    pub block: u64,
    pub found: Found,
}

impl<'a> Watcher<'a> {
    pub fn new(pools: &'a Pools, launch: &Launch) -> Self {
        Watcher { pools, allowed: vec![0..0; launch.program.code.sites.len()], block: 0, found: Found::default() }
    }

    #[inline(never)]
    pub fn check(&mut self, access: &Access) {
        let covers = |allowed: &Range<u64>| {
            allowed.start <= access.origin && access.origin + u64::from(access.pattern.span) <= allowed.end
        };
        let allowed = &mut self.allowed[access.at.site];
        if !covers(allowed) {
            *allowed = self.pools.allowed_from(access.origin).unwrap_or_default();
        }
        if covers(allowed) {
            return;
        }
        for lane in each(access.pattern.mask) {
            let address = access.address(lane);
            if !self.pools.allows(address..address + u64::from(access.op.bytes)) {
                self.found.add(access.at.site, (self.block, (access.at.warp * LANES + lane) as u32, address), 1);
            }
        }
    }
}

pub fn report(scene: &Scene, pools: &Pools, found: Found, findings: &mut Findings) {
    for (site, ((block, thread, address), count)) in found.0 {
        let bytes = memory_op(scene.site(site)).map_or(1, |op| op.bytes.into());
        let (kind, place) = pools.describe(scene.call, address, bytes);
        findings.add(Finding {
            locations: scene.locations(site, scene.thread(block, thread)),
            notes: vec!["the pool is one allocation, so a GPU makes the access and does not notice".into()],
            count,
            ..scene.finding(kind, format!("a {bytes}-byte {} {place}", access_noun(scene.site(site), Space::Global)))
        });
    }
}
